#include "qnn/locate.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "common/folder.h"
#include "qnn/errors.h"

namespace offramp::delegate::qnn {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

#if defined(__ANDROID__)
constexpr const char* kSdkFolders[] = {"aarch64-android"};
#elif defined(__x86_64__)
constexpr const char* kSdkFolders[] = {"x86_64-linux-clang"};
#else
constexpr const char* kSdkFolders[] = {"aarch64-oe-linux-gcc11.2", "aarch64-ubuntu-gcc9.4", "aarch64-oe-linux-gcc9.3"};
#endif

/// The folders in these variables, whose entries are separated by colons.
Paths folders_in(std::initializer_list<const char*> variables) {
  Paths folders;
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);
    for (std::string_view rest = value ? value : ""; !rest.empty();) {
      const std::string_view entry = rest.substr(0, rest.find(':'));
      if (!entry.empty()) folders.emplace_back(entry);
      rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    }
  }
  return folders;
}

/// The folder of the file that holds this code: a program, an app's library or the Python module. An isolated driver
/// is told its caller's, here and below.
fs::path own_folder() {
  if (const char* callers = std::getenv("OFFRAMP_CALLER_FOLDER")) return callers;
  std::error_code ignored;
  Dl_info info{};
  const bool found = dladdr(reinterpret_cast<void*>(&own_folder), &info) && info.dli_fname;
  const bool is_library = found && std::string_view(info.dli_fname).find(".so") != std::string_view::npos;
  return fs::canonical(is_library ? info.dli_fname : "/proc/self/exe", ignored).parent_path();
}

/// The program as it was started: an environment's Python is a link that leads out of the environment.
fs::path started_folder() {
  if (const char* callers = std::getenv("OFFRAMP_CALLER_PROGRAM")) return fs::path(callers).parent_path();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return fs::path(program ? program : "").parent_path();
}

/// Where pip may have put packages, the likeliest first.
Paths package_folders() {
  Paths prefixes{own_folder() / "..", started_folder() / ".."};
  for (const fs::path& prefix : folders_in({"VIRTUAL_ENV", "CONDA_PREFIX"})) prefixes.push_back(prefix);
  for (const fs::path& programs : folders_in({"PATH"})) prefixes.push_back(programs / "..");
  for (const fs::path& home : folders_in({"HOME"})) prefixes.push_back(home / ".local");

  Paths folders = folders_in({"PYTHONPATH"});
  folders.insert(folders.begin(), own_folder().parent_path());
  for (const fs::path& prefix : prefixes) {
    for (const fs::path& path : paths_in(prefix / "lib")) {
      if (!path.filename().string().starts_with("python3")) continue;
      folders.insert(folders.end(), {path / "site-packages", path / "dist-packages"});
    }
  }
  return folders;
}

Paths library_folders() {
  Paths folders;
  for (const fs::path& sdk : folders_in({"QNN_SDK_ROOT", "QAIRT_SDK_ROOT"})) {
    for (const char* target : kSdkFolders) folders.push_back(sdk / "lib" / target);
  }
  for (const fs::path& folder : folders_in({"LD_LIBRARY_PATH"})) folders.push_back(folder);
  folders.push_back(own_folder());
  for (const fs::path& packages : package_folders()) folders.push_back(packages / "onnxruntime_qnn");
  folders.emplace_back("/vendor/lib64");
  return folders;
}

/// While it lives, what the process writes to stdout is held back. Afterwards the emulator's lines go to the log, and
/// the rest, which other threads wrote, to stdout after all.
class StdoutFilter {
 public:
  StdoutFilter() : original_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)), held_(original_ < 0 ? nullptr : tmpfile()) {
    std::fflush(stdout);
    if (held_) dup2(fileno(held_), STDOUT_FILENO);
  }
  StdoutFilter(const StdoutFilter&) = delete;
  StdoutFilter& operator=(const StdoutFilter&) = delete;

  ~StdoutFilter() {
    if (held_) release();
    if (original_ >= 0) close(original_);
  }

 private:
  void release() noexcept {
    std::fflush(stdout);
    dup2(original_, STDOUT_FILENO);
    std::fseek(held_, 0, SEEK_SET);
    char* line = nullptr;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, held_)) > 0;) {
      const std::string_view text(line, size);
      const size_t greeting = std::min(text.find(" # LIBNATIVE"), text.size());
      std::fwrite(line, 1, greeting, stdout);
      if (greeting < text.size()) log_line(OFFRAMP_LOG_DEBUG, text.substr(greeting));
    }
    std::fflush(stdout);
    std::free(line);
    std::fclose(held_);
  }

  int original_;
  FILE* held_;
};

}  // namespace

std::string locate(abi::BackendKind kind) {
  using enum abi::BackendKind;
  const char* name = kind == htp ? "libQnnHtp.so" : kind == gpu ? "libQnnGpu.so" : "libQnnCpu.so";
  for (const fs::path& folder : library_folders()) {
    std::error_code error;
    if (const fs::path real = fs::canonical(folder, error); !error && fs::exists(real / name, error))
      return real / name;
  }
  return name;
}

Library load_library(const std::string& path) {
  if (kHtpIsEmulated) {
    const StdoutFilter filter;
    return Library(path);
  }
  // The DSP's loader does not look beside the library unless it is told to. A user's own setting stays.
  if (const std::string folder = fs::path(path).parent_path(); !folder.empty()) {
    setenv("ADSP_LIBRARY_PATH", (folder + ";/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/usr/lib/rfsa/adsp;/dsp").c_str(),
           0);
  }
  return Library(path);
}

}  // namespace offramp::delegate::qnn
