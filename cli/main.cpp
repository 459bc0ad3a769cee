#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "command_line.h"
#include "commands.h"
#include "fail.h"
#include "json.h"
#include "print.h"

namespace offramp::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

int report_error(const Options& options, const Error& error) {
  complain(error.what());
  if (options.json) print_json({{"error", {{"code", to_string(error.code())}, {"message", error.what()}}}});
  return kFailed;
}

int exit_status(int count, char** arguments) {
  // These would end the process in silence. Ignored, they are errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Options options;
  try {
    // The next file to be opened would take its number, and be printed to.
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0) fail(ErrorCode::io, "cannot write to the standard output");
    if (!run_command_line(count, arguments, options)) return kWrongUsage;
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) fail(ErrorCode::io, "cannot write to the standard output");
    return 0;
  } catch (const BadNews& news) {
    complain(news.what());
    return kFailed;
  } catch (const Error& error) {
    return report_error(options, error);
  } catch (const std::bad_alloc&) {
    return report_error(options, Error(ErrorCode::limit, "out of memory"));
  }
}

}  // namespace
}  // namespace offramp::cli

int main(int count, char** arguments) {
  try {
    return offramp::cli::exit_status(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "offramp: %s\n", error.what());
    return offramp::cli::kFailed;
  }
}
