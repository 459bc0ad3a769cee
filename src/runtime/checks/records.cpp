#include "runtime/checks/records.h"

#include "base/error.h"
#include "base/stored_tensor.h"
#include "cpu/cores.h"

namespace offramp::checks {
namespace {

// A record is its fields in order: a number as its bytes, and a text or a list after its length. Its key holds the
// release, so no other ever reads it.

void fields(auto& archive, Pass& pass) { archive(pass.error), archive(pass.excused), archive(pass.blanks); }
void fields(auto& archive, Verdict& verdict) { archive(verdict.faults), archive(verdict.passes); }
void fields(auto& archive, Measurement::Time& time) { archive(time.device), archive(time.microseconds); }
void fields(auto& archive, Measurement& some) { archive(some.nodes), archive(some.times), archive(some.chosen); }
void fields(auto& archive, Measured& all) { archive(all.allowed), archive(all.reasons), archive(all.measurements); }
template <class First, class Second>
void fields(auto& archive, std::pair<First, Second>& pair) {
  archive(pair.first), archive(pair.second);
}

/// An item of a list, in a form that can be assigned to.
template <class List>
struct Item {
  using Type = typename List::value_type;
};
template <class Key, class Value>
struct Item<std::map<Key, Value>> {
  using Type = std::pair<Key, Value>;
};

struct RecordWriter {
  template <class T>
  void operator()(T& value) {
    if constexpr (Number<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (std::ranges::range<T>) {
      size_t count = value.size();
      (*this)(count);
      for (typename Item<T>::Type item : value) (*this)(item);
    } else {
      fields(*this, value);
    }
  }

  std::string bytes;
};

struct RecordReader {
  template <class T>
  void operator()(T& value) {
    if constexpr (Number<T>) {
      is_cut |= bytes.size() < sizeof(T);
      if (!is_cut) bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof(T)));
    } else if constexpr (std::ranges::range<T>) {
      size_t count = 0;
      for ((*this)(count); count > 0 && !is_cut; --count) {
        typename Item<T>::Type item{};
        (*this)(item);
        value.insert(value.end(), std::move(item));
      }
    } else {
      fields(*this, value);
    }
  }

  std::string_view bytes;
  bool is_cut = false;
};

void add_constants(Digest& digest, const Program& program) {
  for (const TensorId id : program.constants()) {
    const Tensor& constant = program.tensors()[id].constant;
    // Its elements would first have to be recovered.
    if (const StoredTensor* stored = StoredTensor::of(constant); stored && !stored->has_plain()) {
      for (const auto& [name, packing] : stored->packings()) digest.add(name).add(packing.weights.view);
    } else {
      digest.add_bytes(constant.data(), constant.byte_size());
    }
  }
  for (const Step& step : program.steps()) {
    for (const auto& body : step.bodies) add_constants(digest, *body);
  }
}

}  // namespace

void Records::add_subject(Digest& digest, const Shapes& shapes) {
  const std::lock_guard lock(mutex_);
  if (subject_.empty()) {
    Digest subject;
    add_constants(subject.add(to_text(program_, {.most_elements = 0})), program_);
    for (const offload::Delegate& delegate : machine_.delegates->all()) {
      subject.add(delegate.name);
      if (delegate.device) delegate.device->add_to(subject);
    }
    subject_ = subject.hex();
  }
  digest.add(subject_);
  for (const Ints& shape : shapes) digest.add(shape);
}

std::string Records::verdict_key(const Shapes& shapes) {
  Digest digest;
  add_subject(digest.add("verdict").add(machine_.policy.tolerance), shapes);
  return digest.hex();
}

std::string Records::measured_key(const Shapes& shapes, const offload::Faults& faults) {
  Digest digest;
  add_subject(digest.add("measured").add(machine_.policy.conditions), shapes);
  digest.add(machine_.kernels.name).add(machine_.pool.size()).add(cpu::l2_cache_bytes());
  for (const auto& [pairing, reason] : faults) digest.add(pairing.first).add(pairing.second);
  return digest.hex();
}

template <class Record>
std::optional<Record> Records::read(const std::string& key) const {
  const std::optional<SharedBytes> entry = machine_.delegates->cache()->read(key);
  if (!entry) return std::nullopt;
  Record record;
  RecordReader reader{entry->view};
  reader(record);
  return reader.is_cut || !reader.bytes.empty() ? std::nullopt : std::optional(std::move(record));
}

template <class Record>
void Records::store(const std::string& key, Record record) const {
  RecordWriter writer;
  writer(record);
  try {
    machine_.delegates->cache()->write(key, writer.bytes);
  } catch (const Error& error) {
    machine_.delegates->warn(fmt::format("verdicts and measurements are not cached: {}", error.what()));
  }
}

Verdict Records::read_verdict(const Shapes& shapes) {
  return machine_.delegates->cache() ? read<Verdict>(verdict_key(shapes)).value_or(Verdict()) : Verdict();
}

void Records::write(const Shapes& shapes, const Verdict& verdict) {
  if (machine_.delegates->cache()) store(verdict_key(shapes), verdict);
}

std::optional<Measured> Records::read_measured(const Shapes& shapes, const offload::Faults& faults) {
  if (!machine_.delegates->cache()) return std::nullopt;
  std::optional<Measured> measured = read<Measured>(measured_key(shapes, faults));
  for (size_t i = 0; measured && i < measured->measurements.size(); ++i) measured->measurements[i].cached = true;
  return measured;
}

void Records::write(const Shapes& shapes, const offload::Faults& faults, const Measured& measured) {
  // A driver that has taken nothing may only be out of order, as in a forked process.
  if (!machine_.delegates->cache() || measured.failed || measured.measurements.empty()) return;
  store(measured_key(shapes, faults), measured);
}

}  // namespace offramp::checks
