#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>

#include "base/digest.h"
#include "base/elements.h"
#include "format/schema.h"

namespace offramp::test {

/// An edited .ofr file with its checksums made right again, so that the reader goes on to its contents.
inline std::string resealed(std::string file) {
  if (file.size() < sizeof(format::Header)) return file;
  auto header = load_unaligned<format::Header>(file.data(), 0);
  const std::string_view bytes = file;
  if (header.program_end() <= std::min<uint64_t>(header.file_size, bytes.size())) {
    header.data_checksum = checksum({bytes.substr(0, header.file_size).substr(header.program_end())});
  }
  std::memcpy(file.data(), &header, sizeof header);
  constexpr size_t kChecked = offsetof(format::Header, file_size);
  header.program_checksum = checksum({bytes.substr(kChecked, header.program_end() - kChecked)});
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace offramp::test
