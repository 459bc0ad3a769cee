#include "import/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <climits>

#include "base/error.h"
#include "base/ration.h"
#include "base/text.h"
#include "import/identify.h"

namespace offramp::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t parse_number(const Entry& entry) {
  uint64_t number = 0;
  const char* begin = entry.value.data();
  const char* end = begin + entry.value.size();
  const auto parsed = std::from_chars(begin, end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    fail(ErrorCode::invalid_model, "its {} is {}; expected a number of bytes", entry.key, quote_if_needed(entry.value));
  }
  return number;
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail(ErrorCode::io, "cannot read {}: {}", path.string(), error.message());
  return real;
}

/// Where a link to a data file may lead. Without a limit, a downloaded model could read any of the user's files.
std::vector<fs::path> allowed_folders(const fs::path& model) {
  const fs::path folder = real_path(model.parent_path() / ".");
  std::vector<fs::path> folders{folder, real_path(model).parent_path()};
  // Hugging Face's cache links <cache>/models--<name>/snapshots/<revision>/... to the blobs of the repository, or of
  // the cache.
  for (fs::path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() != "snapshots") continue;
    const fs::path repository = above.parent_path();
    folders.push_back(repository / "blobs");
    if (repository.filename().string().find("--") != std::string::npos) {
      folders.push_back(repository.parent_path() / "blobs");
    }
  }
  return folders;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

fs::path ExternalData::resolve(std::string_view location) const {
  require(location.size() < PATH_MAX, "the path of its data has {} bytes, more than any file's", location.size());
  const std::string name = quote_if_needed(location);
  require(!model_.empty(),
          "its data is in the file {}, which a model in memory cannot find; open the model by its path", name);
  const fs::path relative = fs::path(location).lexically_normal();
  require(
      !location.empty() && location.find('\0') == location.npos && relative.is_relative() && *relative.begin() != "..",
      "its data is at {}; expected a path inside the model's folder", name);

  const fs::path path = model_.parent_path() / relative;
  std::error_code error;
  if (!fs::exists(path, error) && !error) {
    fail(ErrorCode::io, "its data file {} is missing; expected it beside the model", path.string());
  }
  fs::path real = real_path(path);
  require(std::ranges::any_of(allowed_folders(model_), [&](const fs::path& folder) { return is_inside(real, folder); }),
          "its data file {} is a link to {}; expected a file inside the model's folder", name, real.string());
  // Even to open a device can have effects.
  if (fs::is_other(real, error)) {
    fail(ErrorCode::io, "its data file {} is a pipe or a device; expected a regular file", name);
  }
  return real;
}

const SharedBytes& ExternalData::open(std::string_view location) {
  if (!locations_.contains(location)) locations_[location] = resolve(location);
  const fs::path& real = locations_[location];
  if (const auto found = files_.find(real); found != files_.end()) return found->second;
  SharedBytes bytes = map_file(real);
  require(!is_lfs_pointer(bytes.view), "its data file {} is a Git LFS pointer; `git lfs pull` fetches the data",
          real.string());
  Ration::earn(bytes.view.size());
  return files_[real] = std::move(bytes);
}

SharedBytes ExternalData::find(const std::vector<Entry>& entries, size_t size) {
  std::string_view location;
  uint64_t offset = 0;
  for (const Entry& entry : entries) {
    if (entry.key == "location") location = entry.value;
    if (entry.key == "offset") offset = parse_number(entry);
    if (entry.key != "length") continue;
    // Some writers give 0 for a length that they leave to the shape.
    const uint64_t length = parse_number(entry);
    require(length == size || length == 0, "its length is {} bytes; its type and shape need {}", length, size);
  }
  const SharedBytes& file = open(location);
  require(offset <= file.view.size() && size <= file.view.size() - offset,
          "its data file {} has {} bytes, and may be truncated; expected {} from offset {}", quote_if_needed(location),
          file.view.size(), size, offset);
  return {file.view.substr(offset, size), file.owner};
}

}  // namespace offramp::onnx
