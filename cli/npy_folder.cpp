#include "npy_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "files.h"
#include "npy.h"
#include "printable.h"

namespace offramp::cli {
namespace {

std::string file_name_for(std::string_view name) {
  constexpr size_t kLongest = 200;  // file systems take 255 bytes, and a suffix follows
  size_t length = std::min(name.size(), kLongest);
  while (length > 0 && length < name.size() && (name[length] & 0xc0) == 0x80) --length;  // within a character
  std::string result(name.substr(0, length));
  const bool keep_other_scripts = printable(result) == result;
  const auto unsafe = [=](unsigned char byte) {
    return byte < 0x80 ? !std::isalnum(byte) && byte != '.' && byte != '-' : !keep_other_scripts;
  };
  std::replace_if(result.begin(), result.end(), unsafe, '_');
  return result.empty() || result.front() == '.' || result.front() == '-' ? "_" + result : result;
}

std::string lower_case(std::string text) {
  for (char& byte : text) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  return text;
}

/// For each of `names`, a different file name that resembles it and cannot lead out of a folder.
std::vector<std::string> file_names_for(const std::vector<std::string>& names) {
  std::vector<std::string> results(names.size());
  std::set<std::string> taken;  // in lower case, since some file systems ignore it
  // Names that need no change go first, so that none of them loses its file to a changed one.
  for (const bool unchanged : {true, false}) {
    for (size_t index = 0; index < names.size(); ++index) {
      const std::string stem = file_name_for(names[index]);
      if ((stem == names[index]) != unchanged) continue;
      results[index] = stem;
      for (int copy = 2; !taken.insert(lower_case(results[index])).second; ++copy) {
        results[index] = fmt::format("{}-{}", stem, copy);
      }
    }
  }
  return results;
}

}  // namespace

std::vector<std::string> save_npy_files(const std::vector<NamedTensor>& tensors, const std::filesystem::path& folder) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const NamedTensor& item : tensors) names.push_back(item.name);
  std::vector<std::string> files = file_names_for(names);
  for (size_t index = 0; index < files.size(); ++index) {
    files[index] = folder / (files[index] + ".npy");
    write_file(files[index], encode_npy(tensors[index].tensor));
  }
  return files;
}

}  // namespace offramp::cli
