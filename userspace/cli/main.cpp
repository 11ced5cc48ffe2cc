#include "cli/program.hpp"

int main(int argc, char** argv) {
    return peermem::run_program(argc, argv);
}
