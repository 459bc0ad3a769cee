#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>
#include <utility>
#include <vector>

// Who owns what C is handed: its structs lie in a Storage, and their texts and arrays in the C++ value that they show.

namespace offramp::capi {

/// Memory for C's structs, which is freed all at once.
class Storage {
 public:
  template <class T>
  T* array(size_t count) {
    return reinterpret_cast<T*>(blocks_.emplace_front(count * sizeof(T)).data());
  }

  template <class T>
  const T* keep(const T& value) {
    return new (array<T>(1)) T(value);
  }

 private:
  std::forward_list<std::vector<std::byte>> blocks_;
};

template <class Root>
struct Result : Root {
  std::shared_ptr<const void> value;
  Storage storage;
};

/// A result that keeps `value`, and is what `show(value, storage)` makes of it.
template <class Root, class Value, class Show>
Root* hand_out(Value value, const Show& show) {
  auto result = std::make_unique<Result<Root>>();
  const auto kept = std::make_shared<const Value>(std::move(value));
  result->value = kept;
  static_cast<Root&>(*result) = show(*kept, result->storage);
  return result.release();
}

/// Frees what `hand_out` returned.
template <class Root>
void take_back(const Root* root) {
  delete static_cast<const Result<Root>*>(root);
}

}  // namespace offramp::capi
