#include "runtime/sequences.h"

#include <algorithm>

#include "base/budget.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/sizes.h"
#include "base/text.h"
#include "base/watch.h"
#include "graph/port.h"
#include "ops/type.h"

namespace offramp {

PackedSequence pack_sequence(const TensorInfo& input, const std::vector<Tensor>& tensors) {
  Ints table;
  int64_t count = 0;
  for (const Tensor& tensor : tensors) {
    if (!tensor || tensor.dtype() != input.dtype || tensor.shape().size() > kMostSequenceRank) {
      fail(ErrorCode::invalid_input, "the input {} holds {}; expected tensors of {} with at most {} dimensions",
           quote_if_needed(input.name), tensor ? to_string(type_of(tensor)) : "an absent tensor",
           to_string(input.dtype), kMostSequenceRank);
    }
    table.push_back(std::ssize(tensor.shape()));
    table.insert(table.end(), tensor.shape().begin(), tensor.shape().end());
    table.resize(round_up(std::ssize(table), kSequenceColumns), 1);
    count += tensor.size();
  }
  Tensor elements(input.dtype, {count});
  auto* next = static_cast<std::byte*>(elements.mutable_data());
  for (const Tensor& tensor : tensors) {
    next = std::copy_n(static_cast<const std::byte*>(tensor.data()), tensor.byte_size(), next);
  }
  return {elements, Tensor::from({std::ssize(tensors), kSequenceColumns}, table)};
}

std::vector<Tensor> unpack_sequence(const PackedSequence& packed) {
  // Only a damaged .ofr file can make a table that does not describe the elements.
  const auto expect = [](bool holds) { require(holds, "a sequence among its outputs is malformed"); };
  expect(packed.table.dtype() == DType::int64 && packed.table.size() % kSequenceColumns == 0);
  constexpr size_t kBytesOfAnItem = 1280;  // with the objects that Python makes of it
  const Claim copies(packed.elements.byte_size() + packed.table.size() / kSequenceColumns * kBytesOfAnItem);
  const Budget::Scope uncharged(nullptr);
  std::vector<Tensor> tensors;
  std::span rest(static_cast<const std::byte*>(packed.elements.data()), packed.elements.byte_size());
  for (auto rows = packed.table.values<int64_t>(); !rows.empty(); rows = rows.subspan(kSequenceColumns)) {
    stop_if_asked();
    expect(rows.front() >= 0 && rows.front() <= kMostSequenceRank);
    const auto shape = rows.subspan(1, rows.front());
    const size_t bytes = byte_size(packed.elements.dtype(), element_count(shape));
    expect(bytes <= rest.size());
    tensors.push_back(Tensor::view(packed.elements.dtype(), {shape.begin(), shape.end()}, rest.data()).clone());
    rest = rest.subspan(bytes);
  }
  return tensors;
}

}  // namespace offramp
