#pragma once

// The lines that `fix HOST` adds to configuration files, and their removal from files that may have been edited.

#include "install/undo_record.hpp"

namespace peermem {

// The text goes after whatever the file has. Throws Error if one of our own files exists already.
AddedText plan_addition(const fs::path& path, const std::string& text);

struct LineRemoval {
    std::string content;
    // The lines that now give one of our settings another value. They are kept.
    std::vector<std::string> edited;
};

// Removes each added line once, wherever it is now.
LineRemoval without_added_lines(std::string_view content, std::string_view added);

// Returns why part of the addition stays, or an empty string. Throws if the file cannot be read or written.
std::string remove_addition(const AddedText& addition);

// A clause for each file that has settings of `fix HOST` which none of these steps accounts for.
std::vector<std::string> unrecorded_additions(const std::vector<UndoStep>& steps);

}  // namespace peermem
