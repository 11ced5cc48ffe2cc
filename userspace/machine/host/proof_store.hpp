#pragma once

#include "machine/host/proof_record.hpp"
