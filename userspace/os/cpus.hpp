#pragma once

#include "os/resources.hpp"
