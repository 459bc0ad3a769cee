#include <utility>

#include "base/elements.h"
#include "cpu/copy.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// The second input of a call.
class Indices {
 public:
  Indices(const Call& call, DType dtype) : data_(call.inputs[1]), wide_(dtype == DType::int64) {}

  /// Element `i`, as a position on an axis of `size` elements.
  int64_t at(int64_t i, int64_t size) const {
    const int64_t index = wide_ ? load_unaligned<int64_t>(data_, i) : load_unaligned<int32_t>(data_, i);
    if (index < -size || index >= size) {
      fail(ErrorCode::invalid_input, "index {} is out of range for an axis of size {}", index, size);
    }
    return index < 0 ? index + size : index;
  }

 private:
  const void* data_;
  bool wide_;
};

/// How GatherND and ScatterND read their indices: each row of coordinates picks one slice of the data.
struct Slices {
  DType index_type;
  /// Of the axes that the coordinates are on.
  Ints sizes;
  int64_t count;
  int64_t per_batch;
  int64_t elements;

  Slices(const Signature& signature, int64_t batch_axes) : index_type(signature.inputs[1].dtype) {
    const Ints& shape = signature.inputs[0].shape;
    const Ints& indices = signature.inputs[1].shape;
    sizes.assign(shape.begin() + batch_axes, shape.begin() + batch_axes + indices.back());
    count = element_count(indices, 0, indices.size() - 1);
    per_batch = element_count(indices, batch_axes, indices.size() - 1);
    elements = element_count(shape, batch_axes + sizes.size(), shape.size());
  }

  /// In elements of the data.
  int64_t start(const Call& call, int64_t slice) const {
    const Indices indices(call, index_type);
    int64_t position = slice / per_batch;
    int64_t next = slice * static_cast<int64_t>(sizes.size());
    for (const int64_t size : sizes) position = position * size + indices.at(next++, size);
    return position * elements;
  }
};

/// How GatherElements and ScatterElements read their indices: each stands in for one coordinate of its own position.
struct Elements {
  DType index_type;
  int64_t size;
  int64_t stride;
  Walk walk;

  /// Calls `visit(position among the indices, position in the data)`.
  template <class Visit>
  void for_each(const Call& call, const Block& block, const Visit& visit) const {
    const Indices indices(call, index_type);
    for (int64_t row = 0; row < block.rows.size; ++row) {
      for (int64_t column = 0; column < block.columns.size; ++column) {
        const int64_t i = block.offset(0, row, column);
        visit(i, block.offset(1, row, column) + indices.at(i, size) * stride);
      }
    }
  }
};

Elements elements_along(int64_t axis, const Signature& signature) {
  const Ints& shape = signature.inputs[0].shape;
  const Slot& indices = signature.inputs[1];
  Ints strides = dense_strides(shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  return {indices.dtype, shape[axis], stride, Walk(indices.shape, {dense_strides(indices.shape), strides})};
}

using Update = void (*)(std::byte* data, const std::byte* updates, size_t bytes);

template <class T, auto kFunction>
void update_with(std::byte* data, const std::byte* updates, size_t bytes) {
  T* y = reinterpret_cast<T*>(data);
  for (int64_t i = 0; i < bytes / sizeof(T); ++i) y[i] = kFunction(y[i], load_unaligned<T>(updates, i));
}

Update update_of(ops::Combine combine, DType dtype) {
  return visit_compute_type(dtype, [&]<class T>(T) -> Update {
    switch (combine) {
      case ops::Combine::add: return update_with<T, add<T>>;
      case ops::Combine::mul: return update_with<T, multiply<T>>;
      case ops::Combine::min: return update_with<T, minimum<T>>;
      case ops::Combine::max: return update_with<T, maximum<T>>;
      case ops::Combine::replace: break;
    }
    return [](std::byte* data, const std::byte* updates, size_t bytes) { std::memcpy(data, updates, bytes); };
  });
}

/// Copies the data, and then has `scatter` update it. That goes in order, since indices may repeat.
Kernel scatter_kernel(const Signature& signature, const std::function<void(const Call&)>& scatter) {
  const StridedCopy copy(signature, {signature.outputs[0].size()}, {1}, {1});
  const auto run = [=](const Call& call) {
    if (call.inputs[0] != call.outputs[0]) copy.run(call.input<std::byte>(0), call.output<std::byte>(), call.pool);
    scatter(call);
  };
  return {.name = typed_name("scatter", signature),
          .run = run,
          .may_overwrite = {0},
          .takes_unaligned = every_input(signature)};
}

Kernel gather_kernel(const Signature& signature, std::function<void(const Call&)> run) {
  return {.name = typed_name("gather", signature), .run = std::move(run), .takes_unaligned = {0, 1}};
}

}  // namespace

Kernel prepare(const ops::Gather& op, const Signature& signature) {
  const Around sizes = around_axis(signature.inputs[0].shape, op.axis);
  const int64_t count = signature.inputs[1].size();
  const size_t item_bytes = byte_size(signature.inputs[0].dtype, sizes.inner);
  return gather_kernel(signature, [=, index_type = signature.inputs[1].dtype](const Call& call) {
    call.pool.run_ranges(sizes.outer * count, sizes.inner + 4, [&](int64_t begin, int64_t end, int) {
      visit_size(item_bytes, [&](auto size) {
        const Indices indices(call, index_type);
        const std::byte* x = call.input<std::byte>(0) + begin / count * sizes.length * size;
        auto* y = call.output<std::byte>();
        for (int64_t item = begin, i = begin % count; item < end; ++item, ++i) {
          if (i == count) i = 0, x += sizes.length * size;
          std::memcpy(y + item * size, x + indices.at(i, sizes.length) * size, size);
        }
      });
    });
  });
}

Kernel prepare(const ops::GatherElements& op, const Signature& signature) {
  const size_t bytes = byte_size(signature.inputs[0].dtype);
  return gather_kernel(signature, [bytes, elements = elements_along(op.axis, signature)](const Call& call) {
    const auto* x = call.input<std::byte>(0);
    auto* y = call.output<std::byte>();
    elements.walk.run(call.pool, 4, [&](const Block& block) {
      visit_size(bytes, [&](auto size) {
        elements.for_each(call, block, [=](int64_t i, int64_t at) { std::memcpy(y + i * size, x + at * size, size); });
      });
    });
  });
}

Kernel prepare(const ops::GatherND& op, const Signature& signature) {
  const size_t bytes = byte_size(signature.inputs[0].dtype);
  return gather_kernel(signature, [bytes, slices = Slices(signature, op.batch_axes)](const Call& call) {
    call.pool.run_ranges(slices.count, slices.elements + 16, [&](int64_t begin, int64_t end, int) {
      visit_size(slices.elements * bytes, [&](auto size) {
        for (int64_t i = begin; i < end; ++i) {
          std::memcpy(call.output<std::byte>() + i * size, call.input<std::byte>(0) + slices.start(call, i) * bytes,
                      size);
        }
      });
    });
  });
}

Kernel prepare(const ops::ScatterElements& op, const Signature& signature) {
  const size_t bytes = byte_size(signature.inputs[0].dtype);
  const Update update = update_of(op.combine, signature.inputs[0].dtype);
  return scatter_kernel(signature, [=, elements = elements_along(op.axis, signature)](const Call& call) {
    elements.walk.run(ThreadPool::alone(), 8, [&](const Block& block) {
      elements.for_each(call, block, [&](int64_t i, int64_t at) {
        update(call.output<std::byte>() + at * bytes, call.input<std::byte>(2) + i * bytes, bytes);
      });
    });
  });
}

Kernel prepare(const ops::ScatterND& op, const Signature& signature) {
  const size_t bytes = byte_size(signature.inputs[0].dtype);
  const Update update = update_of(op.combine, signature.inputs[0].dtype);
  return scatter_kernel(signature, [=, slices = Slices(signature, 0)](const Call& call) {
    const size_t size = slices.elements * bytes;
    ThreadPool::alone().run_ranges(slices.count, slices.elements + 16, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        update(call.output<std::byte>() + slices.start(call, i) * bytes, call.input<std::byte>(2) + i * size, size);
      }
    });
  });
}

Kernel prepare(const ops::NonZero&, const Signature& signature) {
  const auto run = [shape = signature.inputs[0].shape, size = signature.inputs[0].size()](const Call& call) {
    auto* indices = call.output<int64_t>(0);
    std::fill_n(indices, shape.size() * size, 0);
    int64_t count = 0;
    Pace pace;
    for (int64_t i = 0; i < size; ++i) {
      if (!call.input<Bool>(0)[i].byte) continue;
      pace.add(8 * std::ssize(shape));
      int64_t rest = i;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        indices[axis * size + count] = rest % shape[axis];
      ++count;
    }
    *call.output<int64_t>(1) = count;
  };
  return {typed_name("plain", signature), run};
}

}  // namespace offramp::cpu
