#pragma once

#include "os/deadline.hpp"
