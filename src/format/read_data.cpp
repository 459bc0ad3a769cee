#include "format/read_data.h"

#include "base/error.h"
#include "base/limits.h"
#include "format/fields.h"
#include "format/schema.h"

namespace offramp::format {
namespace {

/// Keeps what the ranges hold, and what is recovered from them, in proportion to the data.
class DataReader {
 public:
  explicit DataReader(const SharedBytes& data)
      : data_(data), unclaimed_(data.view.size()), recoverable_(data.view.size() + kLargestImpliedConstant) {}

  SharedBytes range_of(const flat::Table& parent, int field) {
    const flat::Table table = parent.table(field);
    const auto offset = table.scalar<uint64_t>(range::offset);
    const auto size = table.scalar<uint64_t>(range::size);
    require(offset % kAlignment == 0 && offset <= data_.view.size() && size <= data_.view.size() - offset,
            "the file is damaged: {} bytes at {} are not among its data", size, offset);
    require(size <= unclaimed_, "the file is damaged: parts of its data overlap");
    unclaimed_ -= size;
    return {data_.view.substr(offset, size), data_.owner};
  }

  std::shared_ptr<StoredTensor> stored_tensor(const flat::Table& table) {
    const auto dtype = static_cast<DType>(find_name(kDTypeNames, table.bytes(weights::dtype), "element type"));
    const int64_t size = element_count(Ints{table.scalar<int64_t>(weights::size)});
    const size_t bytes = byte_size(dtype, size);
    Tensor plain;
    if (table.has(weights::plain)) {
      const SharedBytes given = range_of(table, weights::plain);
      require(given.view.size() == bytes, "the file is damaged: {} bytes are not {} elements of {}", given.view.size(),
              size, to_string(dtype));
      plain = Tensor::view(dtype, {size}, given.view.data(), given.owner);
    } else if (bytes > recoverable_) {
      fail(ErrorCode::limit, "its packed weights stand for over {} GiB more than it holds",
           kLargestImpliedConstant >> 30);
    } else {
      recoverable_ -= bytes;
    }
    const auto packings = read_each(table, weights::packings, [&](const flat::Table& own) {
      return std::pair(
          read_string(own, packing::key),
          Packing{range_of(own, packing::weights), range_of(own, packing::index), range_of(own, packing::pieces),
                  range_of(own, packing::rows), own.scalar<uint8_t>(packing::flip)});
    });
    return std::make_shared<StoredTensor>(dtype, size, plain, StoredTensor::Packings(packings.begin(), packings.end()));
  }

 private:
  const SharedBytes& data_;
  size_t unclaimed_;
  /// A packing may leave out zeros.
  size_t recoverable_;
};

}  // namespace

AllWeights read_weights(const flat::Table& root, const SharedBytes& data) {
  DataReader reader(data);
  return read_each(root, file::weights, [&](const flat::Table& table) { return reader.stored_tensor(table); });
}

std::map<std::string, SharedBytes> read_bundles(const flat::Table& root, const SharedBytes& data) {
  DataReader reader(data);
  const auto all = read_each(root, file::bundles, [&](const flat::Table& table) {
    return std::pair(read_string(table, bundle::key), reader.range_of(table, bundle::bytes));
  });
  return {all.begin(), all.end()};
}

Tensor read_constant(const flat::Table& table, const AllWeights& all_weights) {
  const auto place = table.scalar<int32_t>(tensor::weights, -1);
  require(place >= 0 && place < all_weights.size(), "there are no weights {}", place);
  Ints shape = table.list<int64_t>(tensor::shape);
  check_rank(shape.size());
  return StoredTensor::tensor(all_weights[place], std::move(shape));
}

}  // namespace offramp::format
