#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "offramp/tensor.h"

namespace offramp::cli {

/// A file within a zip archive, whose bytes must outlive it.
struct ZipMember {
  std::string name;
  bool encrypted = false;
  uint16_t method = 0;
  uint32_t checksum = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  /// The archive, from the first packed byte on.
  std::string_view rest{};
};

bool is_zip(std::string_view file);

/// Reads the directory, in its plain or its 64-bit form, and unpacks nothing.
std::vector<ZipMember> zip_members(std::string_view archive);

/// The bytes of a stored or deflated member, checked against its checksum. It never makes more than `member.size`.
Tensor unzip(const ZipMember& member);

}  // namespace offramp::cli
