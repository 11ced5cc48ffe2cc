#pragma once

namespace peermem {

// Parses the command line, runs the command, writes its report or its error, and returns the exit status.
int run_program(int argc, char** argv);

}  // namespace peermem
