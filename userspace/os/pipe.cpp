#include "os/pipe.hpp"

#include <poll.h>
#include <unistd.h>

#include "os/error.hpp"

namespace peermem {

using namespace std::chrono_literals;

size_t read_some(int descriptor, std::span<char> block, const Deadline& deadline) {
    do {
        pollfd waiting{descriptor, POLLIN, 0};
        const auto slice = std::chrono::ceil<std::chrono::milliseconds>(deadline.at_most(1s).remaining());
        if (poll(&waiting, 1, static_cast<int>(slice.count())) > 0) {
            const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, block.data(), block.size()));
            if (count < 0) {
                throw_errno("reading");
            }
            return static_cast<size_t>(count);
        }
    } while (!deadline.expired());
    throw std::system_error(ETIME, std::generic_category(), "it did not end before the deadline");
}

}  // namespace peermem
