// The register writer of `fix --acs` without its guards, which would refuse in a guest.

#include <cstdio>

#include "repair/repairs.hpp"

int main(int argc, char** argv) {
    using namespace peermem;
    try {
        Repairer("/", Deadline(std::chrono::seconds(10)))
            .clear_acs(PciAddress::parse(argc == 2 ? argv[1] : "").value());
        return 0;
    } catch (const std::exception& error) {
        puts(error.what());
        return 1;
    }
}
