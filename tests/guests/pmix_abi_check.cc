// Compiles only if our declarations are PMIx's. It needs that header, which only the lab has.

#include <pmix.h>

#include <string_view>

#include "pmix_abi.hpp"

using namespace peermem::pmix;
using namespace std::string_view_literals;

static_assert(sizeof(Process) == sizeof(pmix_proc_t) && offsetof(Process, rank) == offsetof(pmix_proc_t, rank));
static_assert(sizeof(Value) == sizeof(pmix_value_t) && offsetof(Value, bytes) == offsetof(pmix_value_t, data.bo));
static_assert(offsetof(Bytes, size) == offsetof(pmix_byte_object_t, size));
static_assert(sizeof(Info) == sizeof(pmix_info_t) && offsetof(Info, value) == offsetof(pmix_info_t, value));
static_assert(success == PMIX_SUCCESS && every_rank == PMIX_RANK_WILDCARD && global_scope == PMIX_GLOBAL);
static_assert(Type::flag == Type{PMIX_BOOL} && Type::bytes == Type{PMIX_BYTE_OBJECT});
static_assert(Type::uint16 == Type{PMIX_UINT16} && Type::uint32 == Type{PMIX_UINT32});
static_assert(job_size_key == PMIX_JOB_SIZE ""sv && local_rank_key == PMIX_LOCAL_RANK ""sv);
static_assert(collect_key == PMIX_COLLECT_DATA ""sv);
