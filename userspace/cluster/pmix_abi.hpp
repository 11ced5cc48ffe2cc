#pragma once

// What we use of PMIx's ABI, which has been the same since version 2.

#include <array>
#include <cstddef>
#include <cstdint>

namespace peermem::pmix {

inline constexpr int success = 0;
inline constexpr uint32_t every_rank = UINT32_MAX - 1;
inline constexpr uint8_t global_scope = 3;
inline constexpr const char* job_size_key = "pmix.job.size";
inline constexpr const char* local_rank_key = "pmix.lrank";
inline constexpr const char* collect_key = "pmix.collect";

enum class Type : uint16_t { flag = 1, uint16 = 13, uint32 = 14, bytes = 27 };

struct Process {
    std::array<char, 256> job{};
    uint32_t rank = 0;
};

struct Bytes {
    char* start;
    size_t size;
};

struct Value {
    Type type{};
    union {
        std::array<uint64_t, 3> largest{};
        bool flag;
        uint16_t uint16;
        uint32_t uint32;
        Bytes bytes;
    };
};

struct Info {
    std::array<char, 512> key{};
    uint32_t flags = 0;
    Value value;
};

using Init = int(Process*, Info*, size_t);
using Finalize = int(const Info*, size_t);
using Put = int(uint8_t, const char*, Value*);
using Commit = int();
using Fence = int(const Process*, size_t, const Info*, size_t);
using Get = int(const Process*, const char*, const Info*, size_t, Value**);
using ErrorText = const char*(int);

}  // namespace peermem::pmix
