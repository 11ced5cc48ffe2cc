#include "remote/push.hpp"

#include <fmt/core.h>

#include "os/error.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_tarball_bytes = size_t{256} << 20;
constexpr std::string_view send_marker = "peermem-send";
constexpr std::string_view path_marker = "peermem-path ";

// Only numbers and our own markers are put into it. It is one command, so the shell has read all of it before the
// tarball follows. A channel can die without ever ending, hence the limits.
constexpr const char* keeper_script = R"({{
directory=$(mktemp -d "${{TMPDIR:-/tmp}}/peermem.XXXXXXXX") || exit
trap 'rm -rf "$directory"' EXIT
trap exit HUP INT PIPE TERM
echo; echo {send}
timeout {seconds} head -c {bytes} | tar -xz --no-same-owner --strip-components=1 -C "$directory" || exit
"$directory/peermem-check" --version >/dev/null || exit
echo "{path}$directory/peermem-check"
timeout {seconds} cat >/dev/null
exit
}}
)";

std::chrono::seconds lifetime_for(const Deadline& deadline) {
    return std::chrono::ceil<std::chrono::seconds>(deadline.remaining()) + 30s;
}

std::string own_tarball(const Deadline& deadline) {
    const fs::path tree = own_executable().parent_path();
    if (!path_exists(tree / "licences/peermem")) {
        throw Error(ExitCode::usage, "this is not a portable build, so it cannot push itself",
                    "build one with make portable, and name it with --push-tarball");
    }
    // By name, since the directory may have been given other files.
    Child tar([&] {
        return exec_program({"tar", "-czf", "-", "-C", tree, "./peermem-check", "./peermem-worker", "./bundled"});
    });
    const auto exit_status = tar.wait(deadline);
    if (!exit_status || !exit_status->succeeded()) {
        throw Error(ExitCode::unproven, "tar could not pack " + tree.string(), "name a tarball with --push-tarball");
    }
    return tar.output(max_tarball_bytes);
}

std::string read_tarball(const std::string& file) {
    const auto unusable = [](const std::string& cause) {
        return Error(ExitCode::usage, cause, "give the .tar.gz file that make portable builds");
    };
    try {
        std::string bytes = read_file(file, max_tarball_bytes);
        if (!bytes.starts_with("\x1f\x8b")) {
            throw unusable(file + " is not compressed with gzip");
        }
        return bytes;
    } catch (const std::system_error& error) {
        throw unusable(error.what());
    }
}

}  // namespace

RemoteTool::RemoteTool(RemoteShell remote, const Deadline& deadline) : remote_(std::move(remote)), deadline_(deadline) {
    if (remote_.pushes) {
        push();
    }
}

std::vector<std::string> RemoteTool::agent_command() const {
    return agent_command_line(remote_, lifetime_for(deadline_));
}

void RemoteTool::push() {
    const std::string tarball = remote_.tarball.empty() ? own_tarball(deadline_) : read_tarball(remote_.tarball);
    const auto command = remote_command_line(remote_, {"sh"});
    ChildChannel& shell = keeper_.emplace([&] { return exec_program(command); }, 1 << 20, 5s);
    const Deadline deadline = deadline_.at_most(5min);
    // A login's scripts print too.
    const auto await = [&](std::string_view marker) {
        while (const auto line = deadline.expired() ? std::nullopt : shell.read_line(deadline)) {
            if (line->starts_with(marker)) {
                return line->substr(marker.size());
            }
        }
        throw Error(ExitCode::unproven,
                    "peermem-check could not be pushed to " + remote_.host + ": " + shell.describe_silence(command[0]),
                    "check that ssh needs no password, that the build is for that machine's processor, and that its "
                    "/tmp allows programs to run");
    };
    shell.send(fmt::format(keeper_script, fmt::arg("send", send_marker), fmt::arg("path", path_marker),
                           fmt::arg("bytes", tarball.size()), fmt::arg("seconds", lifetime_for(deadline_).count())));
    await(send_marker);
    shell.send(tarball);
    remote_.agent = await(path_marker);
}

}  // namespace peermem
