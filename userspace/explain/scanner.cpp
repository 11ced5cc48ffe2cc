#include "explain/scanner.hpp"

#include <algorithm>
#include <cstring>

#include "explain/lspci/lines.hpp"
#include "explain/perftest.hpp"
#include "explain/prefix.hpp"
#include "os/error.hpp"

namespace peermem {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t look_behind = 1024;
// A whole table of perftest, behind long prefixes.
constexpr size_t look_ahead = size_t{8} << 10;
constexpr size_t min_scan_bytes = size_t{64} << 10;
constexpr size_t quoted_each_way = 200;
constexpr uint64_t max_line_length = uint64_t{64} << 20;
constexpr size_t max_lspci_bytes = size_t{32} << 20;
constexpr size_t max_keys = 64;
constexpr size_t max_ranks = 16384;

bool is_kept_by_rank(LogEvent event) {
    return event == LogEvent::timed_out || event == LogEvent::traceback || event == LogEvent::sequence ||
           event == LogEvent::crash;
}

// Each of these is worth keeping, though it has no number.
bool is_kept_per_occurrence(LogEvent event) {
    return event == LogEvent::address || event == LogEvent::slot_power || event == LogEvent::perftest_table;
}

std::string_view line_before(std::string_view text, size_t at) {
    text = text.substr(at - std::min(at, quoted_each_way), std::min(at, quoted_each_way));
    return text.substr(text.rfind('\n') + 1);
}

uint64_t count_newlines(std::string_view text) {
    uint64_t count = 0;
    for (size_t at = 0; (at = text.find('\n', at)) != npos; ++at) {
        ++count;
    }
    return count;
}

}  // namespace

Scanner::Scanner(LogSummary& summary, std::string name) : summary_(summary), file_(summary.files.size()) {
    summary.files.push_back({std::move(name)});
}

void Scanner::add(std::string_view text) {
    const size_t last_newline = text.rfind('\n');
    open_line_ = last_newline == npos ? open_line_ + text.size() : text.size() - last_newline - 1;
    if (open_line_ > max_line_length) {
        throw Malformed("a line is longer than the limit of 64 MiB");
    }
    window_.append(text);
    if (window_.size() >= next_ + min_scan_bytes + look_ahead) {
        scan(window_.size() - look_ahead);
        const size_t dropped = next_ - look_behind;
        window_.erase(0, dropped);
        window_offset_ += dropped;
        next_ = counted_ = look_behind;
    }
}

void Scanner::finish() {
    scan(window_.size());
    LogFile& file = summary_.files[file_];
    file.size = window_offset_ + window_.size();
    file.lspci = as_lspci_lines(std::move(file.lspci));
}

void Scanner::scan(size_t end) {
    static const Prefilter finder;
    // A short listing can lack every word that we know lspci by.
    const bool follows_lspci = std::exchange(saw_lspci_, false) || window_offset_ == 0;
    finder.find(window_, next_, end, [this](const Signature& signature, size_t at) { note(signature, at); });
    if (saw_lspci_ || follows_lspci) {
        keep_for_lspci(end);
    }
    line_at(end);
    next_ = end;
}

void Scanner::keep_for_lspci(size_t end) {
    std::string& kept = summary_.files[file_].lspci;
    const size_t start = lspci_up_to_ == window_offset_ + next_ ? next_ : 0;
    kept.append(window_, start, end - start);
    lspci_up_to_ = window_offset_ + end;
    if (kept.size() > max_lspci_bytes) {
        throw Malformed("it has more output of lspci than the limit of 32 MiB");
    }
}

uint64_t Scanner::line_at(size_t at) {
    const auto between =
        std::string_view(window_).substr(std::min(at, counted_), std::max(at, counted_) - std::min(at, counted_));
    line_ = at >= counted_ ? line_ + count_newlines(between) : line_ - count_newlines(between);
    counted_ = at;
    return line_;
}

void Scanner::note(const Signature& signature, size_t at) {
    const LogEvent event = signature.event;
    MatchSummary& summary = summary_.summaries[static_cast<size_t>(event)];
    const auto text = std::string_view(window_).substr(at, look_ahead);
    auto found = is_frequent(event) ? Match{signature.pattern.size()} : match(signature, text);
    if (!found) {
        return;
    }
    saw_lspci_ = saw_lspci_ || event == LogEvent::lspci;
    summary.last = {file_, window_offset_ + at};
    if ((summary.count++ > 0 && is_frequent(event)) ||
        summary.first_by_key.size() >= (is_kept_by_rank(event) ? max_ranks : max_keys)) {
        return;
    }
    const auto rank = is_kept_by_rank(event) ? rank_in(line_before(window_, at)) : std::nullopt;
    const double key = is_kept_by_rank(event)
                           ? (rank ? static_cast<double>(*rank) : -1.0)
                           : (is_kept_per_occurrence(event) ? static_cast<double>(summary.count) : found->numbers[0]);
    if (summary.first_by_key.contains(key)) {
        return;
    }
    if (event == LogEvent::perftest_table) {
        const PerftestTable table = read_perftest_table(text);
        found = {0, {table.best_gbps, table.last_size}};
        at += table.offset;
    }
    LogMatch& kept = summary.first_by_key[key] = {summary.last, line_at(at), found->numbers, rank, ""};
    // Of thousands of ranks only the first few are ever quoted.
    if (summary.first_by_key.size() <= max_keys) {
        const auto after =
            std::string_view(window_).substr(at, std::min<size_t>(found->length, look_behind) + quoted_each_way);
        kept.text = line_before(window_, at);
        kept.start = kept.text.size();
        kept.text += after.substr(0, after.find('\n', found->length));
    }
}

}  // namespace peermem
