#pragma once

#include "machine/net/rdma_devices.hpp"
