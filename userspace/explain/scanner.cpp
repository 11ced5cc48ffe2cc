#include "explain/scanner.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

struct PerftestTable {
    double last_size = 0;
    // The best rate among message sizes of at least 64 KiB. Zero if there are none.
    double best_gbps = 0;
    // The offset of the best row, or of the last row if there is no best one.
    size_t offset = 0;
};

// `text` begins at the heading "BW average[". Rows are recognised by their numbers, not by line breaks.
PerftestTable read_perftest_table(std::string_view text) {
    constexpr double large = 65536;
    // perftest's "MB" means MiB.
    const double to_gbps = text.starts_with("BW average[Gb") ? 1 : 8 * 1.048576e-3;
    text = text.substr(0, std::min(text.find("BW average[", 1), text.find("Completion with error")));

    struct Word {
        size_t offset = 0;
        std::optional<double> number;
        bool is_whole = false;
    };
    // Size, iterations, peak, average, messages a second.
    std::array<Word, 5> row;
    PerftestTable table;
    for (size_t at = 0; (at = text.find_first_not_of(" \t\n:", at)) != std::string_view::npos;) {
        const auto word = text.substr(at, text.find_first_of(" \t\n:", at) - at);
        std::rotate(row.begin(), row.begin() + 1, row.end());
        row.back() = {at, parse_decimal(word), !contains(word, ".")};
        at += word.size();
        const auto is_integer = [](const Word& it) { return it.number && it.is_whole; };
        const auto is_fraction = [](const Word& it) { return it.number && !it.is_whole; };
        if (is_integer(row[0]) && is_integer(row[1]) && std::all_of(row.begin() + 2, row.end(), is_fraction)) {
            const double size = row[0].number.value_or(0);
            const double gbps = size >= large ? row[3].number.value_or(0) * to_gbps : 0;
            table = {size, std::max(gbps, table.best_gbps), gbps >= table.best_gbps ? row[0].offset : table.offset};
        }
    }
    return table;
}

// Large enough for a test's heading and a prompt after the last line of a hung job.
constexpr size_t look_behind = 4096;
// Large enough for a whole perftest table with long line prefixes.
constexpr size_t look_ahead = size_t{8} << 10;
constexpr size_t min_scan_bytes = size_t{64} << 10;
constexpr size_t chunk_bytes = 4096;
constexpr uint64_t typed_bytes = uint64_t{1} << 20;
constexpr uint64_t bytes_between_tunings = uint64_t{32} << 20;
constexpr uint32_t max_descriptions = 32768;

constexpr size_t listing_before = 2048;
constexpr size_t listing_after = size_t{16} << 10;
constexpr size_t max_listing_bytes = size_t{32} << 20;

void complete_origin(LineOrigin& named, std::string_view line_before) {
    LineOrigin printed = origin_in(line_before);
    named = {.host = named.host.empty() ? std::move(printed.host) : std::move(named.host),
             .pid = printed.pid,
             .rank = named.rank ? named.rank : printed.rank,
             .group_rank = printed.group_rank};
}

void note_address(LogSummary& summary, const LogMatch& match) {
    if (!match.origin.host.empty()) {
        std::string& host = summary.host_by_address.try_emplace(match.name, match.origin.host).first->second;
        host = host == match.origin.host ? host : "";
    }
}

}  // namespace

void Scanner::begin_file(std::string name) {
    ++summary_.file_count;
    file_ = {.name = std::move(name)};
    // A short listing can lack every word by which we recognise one.
    file_.listing_wanted_until = bytes_scanned_ < typed_bytes ? min_scan_bytes : 0;
    resume_signatures();
}

void Scanner::add(std::string_view text) {
    file_.window.append(text);
    if (const size_t size = file_.window.text().size(); size >= file_.next + min_scan_bytes + look_ahead) {
        scan(size - look_ahead);
        file_.window.drop(file_.next - look_behind);
        file_.next = look_behind;
    }
}

std::string Scanner::end_file() {
    scan(file_.window.text().size());
    end_section(file_.next);
    add_file(summary_.runs, std::move(file_.runs));
    return std::move(file_.listings);
}

void Scanner::scan(size_t end) {
    const std::string_view text = file_.window.text();
    if (bytes_scanned_ >= typed_bytes + next_tuning_) {
        prefilter_.tune(text.substr(0, min_scan_bytes));
        next_tuning_ = bytes_scanned_ + bytes_between_tunings;
    }
    while (file_.next < end) {
        const size_t from = file_.next;
        size_t to = std::min(from + chunk_bytes, end);
        prefilter_.find(text, from, to, bytes_scanned_ < typed_bytes, hits_);
        for (const auto& [at, signature] : hits_) {
            if (at < to && !prefilter_.is_paused(*signature) && record(*signature, at)) {
                to = at + 1;
            }
        }
        keep_listing(from, to);
        bytes_scanned_ += to - from;
        file_.next = to;
    }
}

void Scanner::keep_listing(size_t from, size_t to) {
    const TextWindow& window = file_.window;
    if (window.offset_of(from) >= file_.listing_wanted_until) {
        return;
    }
    const auto gap = static_cast<size_t>(window.offset_of(from) - file_.listed_until);
    const size_t start = from - std::min({gap, from, listing_before});
    file_.listings.append(gap > from - start ? "\n" : "").append(window.text().substr(start, to - start));
    file_.listed_until = window.offset_of(to);
    if (file_.listings.size() > max_listing_bytes) {
        throw Malformed("it has more output of lspci and ibstat than the limit of 32 MiB");
    }
}

bool Scanner::record(const Signature& signature, size_t at) {
    const TextWindow& window = file_.window;
    const uint64_t offset = window.offset_of(at);
    const Role role = signature.use().role;
    flush_indicators(offset);
    // Other failure indicators start a message, so earlier text on a long line belongs to a different message.
    if (signature.is(LogEvent::error_word) && offset < file_.explained_until) {
        return false;
    }
    auto found = signature.match(window.text(), at);
    if (!found) {
        return false;
    }
    if (signature.is(LogEvent::listing)) {
        file_.listing_wanted_until = std::max(file_.listing_wanted_until, offset + listing_after);
        return false;
    }
    LogMatch match{std::move(found->fields), signature.use().retention, {summary_.file_count - 1, offset}};
    if (match.retention == Retention::by_origin || signature.is(LogEvent::timed_out) ||
        (role == Role::description && !signature.is(LogEvent::ranks))) {
        complete_origin(match.origin, window.line_before(at));
    }
    if (role == Role::description &&
        ++uses_[static_cast<size_t>(&signature - signatures().data())] == max_descriptions) {
        prefilter_.pause(signature);
    }
    if (role == Role::diagnosis) {
        file_.indicators.clear();
        file_.explained_until = offset + found->length + window.line_after(at + found->length).size();
    }
    const bool has_resumed = separate_runs(signature, match, at);
    if (signature.is(LogEvent::comm_rank)) {
        file_.section.add_comm_rank(match);
    } else if (signature.is(LogEvent::host_address)) {
        note_address(summary_, match);
    } else {
        if (signature.is(LogEvent::timed_out)) {
            file_.section.add_timeout(match);
        }
        keep(signature, std::move(match), at, found->length);
    }
    return has_resumed;
}

bool Scanner::separate_runs(const Signature& signature, const LogMatch& match, size_t at) {
    JobRun& section = file_.section;
    const auto is_new_process = [&] {
        const Process process{match.origin.host, match.origin.pid};
        const bool is_known = section.processes.contains(process) ||
                              (!file_.runs.empty() && file_.runs.back().processes.contains(process));
        const bool has_ended = section.has(LogEvent::bus_rate) || section.has(LogEvent::exited);
        return has_ended || (!is_known && (!section.comm_ranks.empty() || section.shows_failure()));
    };
    const bool starts_section = signature.is(LogEvent::launch)
                                    ? section.has(LogEvent::nccl) || section.succeeded() || section.shows_failure() ||
                                          (section.has(LogEvent::launch) && !match.name.empty())
                                    : (signature.is(LogEvent::process_start) || signature.is(LogEvent::setting) ||
                                       signature.is(LogEvent::host_address)) &&
                                          is_new_process();
    if (starts_section) {
        end_section(at);
    } else if (signature.is(LogEvent::finished) && section.has(LogEvent::error_word)) {
        // The job finished, so the earlier error was not fatal.
        section.matches.erase(static_cast<size_t>(LogEvent::error_word));
    } else {
        return false;
    }
    resume_signatures();
    return true;
}

void Scanner::keep(const Signature& signature, LogMatch match, size_t at, size_t length) {
    const auto& [slot, retention, role, is_about_machine] = signature.use();
    MatchTable& table = is_about_machine ? summary_.machine : file_.section.matches;
    TextWindow& window = file_.window;
    if (!table.would_keep(slot, match)) {
        if (retention == Retention::first) {
            prefilter_.pause(signature);
            paused_.push_back(&signature);
        }
        return;
    }
    if (signature.is(LogEvent::perftest_table)) {
        const PerftestTable rows = read_perftest_table(window.text().substr(at, look_ahead));
        match.number = rows.best_gbps;
        match.last_size = rows.last_size;
        at += rows.offset;
        length = 0;
    }
    complete_origin(match.origin, window.line_before(at));
    match.file_name = file_.name;
    window.quote(match, at, length);
    if (role == Role::failure_indicator) {
        // In a log without line ends, the next message ends the line.
        const auto rest = window.line_after(at + length);
        const uint64_t line_end =
            window.offset_of(at + length) + std::min({rest.size(), rest.find(" NCCL "), rest.find(" [rank")});
        file_.indicators.push_back({&signature, std::move(match), line_end});
    } else {
        table.add(slot, std::move(match));
    }
}

void Scanner::flush_indicators(uint64_t offset) {
    const auto is_open = [&](const PendingIndicator& indicator) { return indicator.line_end >= offset; };
    const auto open = std::stable_partition(file_.indicators.begin(), file_.indicators.end(), std::not_fn(is_open));
    for (auto indicator = file_.indicators.begin(); indicator != open; ++indicator) {
        file_.section.matches.add(indicator->signature->use().slot, std::move(indicator->match));
    }
    file_.indicators.erase(file_.indicators.begin(), open);
}

void Scanner::end_section(size_t at) {
    flush_indicators(UINT64_MAX);
    const uint64_t offset = file_.window.offset_of(at);
    const auto length = static_cast<size_t>(std::min<uint64_t>({offset - file_.section_start, at, look_behind}));
    file_.section.ends_with_nccl = contains(file_.window.text().substr(at - length, length), "NCCL INFO");
    add_section(file_.runs, std::exchange(file_.section, {}));
    file_.section_start = offset;
}

void Scanner::resume_signatures() {
    for (const auto* signature : std::exchange(paused_, {})) {
        prefilter_.resume(*signature);
    }
}

}  // namespace peermem
