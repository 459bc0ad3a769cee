#pragma once

#include <optional>
#include <string>

#include "base/mapped_file.h"

namespace offramp::offload {

/// Bytes under keys of 32 hexadecimal digits, in a folder that several processes may share.
///
/// An entry is the file KEY.offramp: a digest of the key and the bytes, and then the bytes. A driver's own files for it
/// are in the folder KEY.driver. Whatever else lies beside them is left alone.
class Cache {
 public:
  static constexpr uintmax_t kDefaultLimit = uintmax_t{2} << 30;

  explicit Cache(const std::filesystem::path& folder, uintmax_t limit = kDefaultLimit);

  static bool is_key(std::string_view text);
  /// What follows the key in the name of a file, or "" if it starts with none.
  static std::string_view extension_of(std::string_view name);

  const std::filesystem::path& folder() const { return folder_; }

  /// Nothing for an entry that is missing or damaged.
  std::optional<SharedBytes> read(const std::string& key) const;
  /// Whole or not at all. Then, while the entries take more than the limit, the other one that was used longest ago
  /// goes. Throws `io`.
  void write(const std::string& key, std::string_view bytes) const;
  void remove(const std::string& key) const;
  /// Makes it. Empty where that fails.
  std::string driver_folder(const std::string& key) const;

 private:
  std::filesystem::path place(const std::string& key, std::string_view extension) const;
  void trim(const std::string& kept) const;

  std::filesystem::path folder_;
  uintmax_t limit_;
};

}  // namespace offramp::offload
