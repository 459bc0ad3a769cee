#pragma once

#include "runtime/checks/measure.h"
#include "runtime/checks/verifier.h"

namespace offramp::checks {

/// Keeps one program's verdicts and measurements in the cache, if there is one. Any thread may call it.
class Records {
 public:
  using Shapes = std::vector<Ints>;

  /// Both must outlive it.
  Records(const Program& program, const Machine& machine) : program_(program), machine_(machine) {}

  /// Empty where there is none.
  Verdict read_verdict(const Shapes& shapes);
  void write(const Shapes& shapes, const Verdict& verdict);

  /// `faults` are those that the measuring started from.
  std::optional<Measured> read_measured(const Shapes& shapes, const offload::Faults& faults);
  void write(const Shapes& shapes, const offload::Faults& faults, const Measured& measured);

 private:
  void add_subject(Digest& digest, const Shapes& shapes);
  std::string verdict_key(const Shapes& shapes);
  std::string measured_key(const Shapes& shapes, const offload::Faults& faults);
  template <class Record>
  std::optional<Record> read(const std::string& key) const;
  template <class Record>
  void store(const std::string& key, Record record) const;

  const Program& program_;
  const Machine& machine_;
  std::mutex mutex_;
  /// Of the program and the devices. Empty until it is needed.
  std::string subject_;
};

}  // namespace offramp::checks
