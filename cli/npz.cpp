#include "npz.h"

#include "fail.h"
#include "npy.h"

namespace offramp::cli {

std::vector<ZipMember> npz_arrays(std::string_view file) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<ZipMember> arrays = zip_members(file);
  std::erase_if(arrays, [&](const ZipMember& member) { return !member.name.ends_with(kSuffix); });
  if (arrays.empty()) bad_input("the file is a zip archive with no .npy file in it; expected what np.savez writes");
  for (ZipMember& array : arrays) array.name.resize(array.name.size() - kSuffix.size());
  return arrays;
}

Tensor decode_npz_array(const ZipMember& array) {
  const Tensor bytes = unzip(array);
  return decode_npy({static_cast<const char*>(bytes.data()), bytes.byte_size()});
}

std::vector<NamedTensor> decode_npz(std::string_view file) {
  std::vector<NamedTensor> tensors;
  for (const ZipMember& array : npz_arrays(file)) tensors.push_back({array.name, decode_npz_array(array)});
  return tensors;
}

}  // namespace offramp::cli
