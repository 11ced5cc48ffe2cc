#pragma once

// The few calls of NCCL that we use. All of them have kept their ABI since 2.7.

#include "protocol/ranks.hpp"
#include "worker/cuda/cuda.hpp"

namespace peermem {

// Ends a rank's work.
class RankFailure : public std::runtime_error {
public:
    RankFailure(RankFault fault, const std::string& detail) : std::runtime_error(detail), fault_(fault) {}

    [[nodiscard]] RankFault fault() const { return fault_; }

private:
    RankFault fault_;
};

namespace nccl {

enum class Result : int { success = 0, invalid_usage = 5 };
enum class DataType : int { uint64 = 5 };
enum class Reduction : int { sum = 0 };
struct Communicator;

struct UniqueId {
    std::array<char, 128> bytes{};
};

// NCCL's words for the result, and its name, which is what logs show.
std::string result_text(Result result);

struct CallFailure : RankFailure {
    CallFailure(const std::string& call, Result its_result)
        : RankFailure(RankFault::call_failed, call + ": " + result_text(its_result)), result(its_result) {}

    Result result;
};

template <class... Parameters>
class Call {
public:
    Call(const Library& library, const char* name) : name_(name), function_(library.find<Result(Parameters...)>(name)) {
        if (function_ == nullptr) {
            throw RankFailure(RankFault::no_library, std::string("it has no ") + name +
                                                         ", so it is older than 2.7 or "
                                                         "is not NCCL");
        }
    }

    void operator()(Parameters... arguments) const {
        const DriverCall call(name_);
        if (const Result result = function_(arguments...); result != Result::success) {
            throw CallFailure(name_, result);
        }
    }
    [[nodiscard]] const void* address() const { return reinterpret_cast<const void*>(function_); }

private:
    const char* name_;
    Result (*function_)(Parameters...);
};

// Everything here throws RankFailure.
struct Api {
    using Buffer = cuda::DevicePointer;

    explicit Api(const std::string& file);

    // The file that the loader has opened.
    [[nodiscard]] std::string path() const;
    [[nodiscard]] std::string version() const;

    Library library;
    Call<int*> get_version{library, "ncclGetVersion"};
    Call<UniqueId*> get_unique_id{library, "ncclGetUniqueId"};
    Call<Communicator**, int, UniqueId, int> init_rank{library, "ncclCommInitRank"};
    Call<Communicator*, Result*> get_async_error{library, "ncclCommGetAsyncError"};
    Call<Buffer, Buffer, size_t, DataType, Reduction, Communicator*, cuda::Stream*> all_reduce{library,
                                                                                               "ncclAllReduce"};
    Call<Buffer, Buffer, size_t, DataType, Communicator*, cuda::Stream*> all_gather{library, "ncclAllGather"};
    Call<Buffer, size_t, DataType, int, Communicator*, cuda::Stream*> send{library, "ncclSend"};
    Call<Buffer, size_t, DataType, int, Communicator*, cuda::Stream*> receive{library, "ncclRecv"};
    Call<> group_start{library, "ncclGroupStart"};
    Call<> group_end{library, "ncclGroupEnd"};
};

}  // namespace nccl
}  // namespace peermem
