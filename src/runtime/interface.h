#pragma once

#include "graph/port.h"
#include "offramp/session.h"
#include "program/program.h"

namespace offramp {

/// Tensors that are kept between runs, by name. One that has no value yet is missing.
using Variables = std::map<std::string, Tensor>;

/// A Program's inputs and outputs, as its caller meets them.
class Interface {
 public:
  /// `program` must outlive it.
  Interface(std::string name, const Program& program, std::vector<Port> inputs, std::vector<Port> outputs,
            const std::vector<Feedback>& state = {});

  const Entry& entry() const { return entry_; }
  bool has_variables() const;

  /// Hides the output and the input. Returns false where there is no such output.
  bool feed_back(const Feedback& link);
  /// What `feed_back` has taken.
  const std::vector<Feedback>& state() const { return state_; }

  /// The program's inputs, aligned. Throws `invalid_input`, with what was found and what was expected.
  std::vector<Tensor> bind(const std::vector<NamedTensor>& given, const Variables& variables) const;

  struct Axis {
    size_t input;
    size_t axis;
  };
  /// A place at which `symbol` has another size than at its first, or null.
  const Axis* misfit(const std::string& symbol, const std::vector<Tensor>& tensors) const;
  /// Throws `invalid_input` unless the sizes that have one name are equal, on which the passes have relied.
  void check_sizes(const std::vector<Tensor>& tensors) const;

  struct OutputPlace {
    /// Among the program's outputs.
    size_t index;
    /// Whether the next one says if it is present.
    bool optional;
  };
  /// Throws `invalid_input` unless there is an output of this name or alias that a buffer can hold.
  OutputPlace place_for_buffer(const std::string& name) const;
  size_t output_tensor_count() const { return program_.outputs().size(); }

  /// The caller's outputs, from the program's. The others go to `variables`.
  std::vector<NamedTensor> collect(std::vector<Tensor> tensors, Variables& variables) const;

 private:
  void describe();
  /// As `feed_back`, but it leaves `entry_` as it is.
  bool connect(const Feedback& link);
  std::vector<const NamedTensor*> match(const std::vector<NamedTensor>& given) const;
  const ProgramTensor& input(size_t index) const { return program_.tensors()[program_.inputs()[index]]; }
  void fill_new_state(std::vector<Tensor>& tensors) const;

  const Program& program_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  Entry entry_;
  /// Among the entry's inputs, by name and by alias.
  std::map<std::string, size_t> input_places_;
  std::vector<Feedback> state_;
  /// For each of the program's inputs that is fed back: its first shape, in the other inputs' symbols.
  std::map<size_t, Dims> first_shapes_;
  /// Each place that a symbol has among the inputs.
  std::map<std::string, std::vector<Axis>> symbols_;
};

/// Feeds each output back in every entry that has it. Throws `invalid_input` for one that none has.
void add_feedback(const std::vector<Interface*>& entries, const std::map<std::string, std::string>& state);

}  // namespace offramp
