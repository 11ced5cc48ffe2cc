#pragma once

#include "explain/log_summary.hpp"
#include "explain/prefilter.hpp"
#include "explain/text_window.hpp"

namespace peermem {

// Scans the plain text of logs, one block at a time. Patterns match the text near a message, not whole lines, so a log
// that has lost its line breaks gives the same result. Throws Malformed if a limit is exceeded.
class Scanner {
public:
    explicit Scanner(LogSummary& summary) : summary_(summary), uses_(signatures().size()) {}

    void begin_file(std::string name);
    void add(std::string_view text);
    // Returns the parts of the file that look like the output of lspci, ibstat and the like.
    std::string end_file();

private:
    // A failure indicator is held until the rest of its line has been scanned, because a diagnosis may explain it.
    struct PendingIndicator {
        const Signature* signature;
        LogMatch match;
        uint64_t line_end;
    };

    struct File {
        std::string name;
        TextWindow window{};
        // The first position that is still to be scanned.
        size_t next = 0;
        std::vector<JobRun> runs{};
        JobRun section{};
        uint64_t section_start = 0;
        std::vector<PendingIndicator> indicators{};
        // The end of the last line that a diagnosis has accounted for.
        uint64_t explained_until = 0;
        std::string listings{};
        uint64_t listed_until = 0;
        uint64_t listing_wanted_until = 0;
    };

    void scan(size_t end);
    // Each returns true if signatures were resumed, so that the text from there must be searched again.
    bool record(const Signature& signature, size_t at);
    bool separate_runs(const Signature& signature, const LogMatch& match, size_t at);

    void keep(const Signature& signature, LogMatch match, size_t at, size_t length);
    void flush_indicators(uint64_t offset);
    void end_section(size_t at);
    void resume_signatures();
    void keep_listing(size_t from, size_t to);

    LogSummary& summary_;
    Prefilter prefilter_;
    std::vector<Prefilter::Hit> hits_;
    // These signatures are resumed for the next section.
    std::vector<const Signature*> paused_;
    // For each signature, how often it has matched.
    std::vector<uint32_t> uses_;
    uint64_t bytes_scanned_ = 0;
    uint64_t next_tuning_ = 0;
    File file_;
};

}  // namespace peermem
