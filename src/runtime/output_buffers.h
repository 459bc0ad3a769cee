#pragma once

#include "runtime/interface.h"
#include "runtime/run_control.h"

namespace offramp {

/// The buffers that a caller has given for the outputs of one run.
class OutputBuffers {
 public:
  /// `buffers` must outlive it. Throws `invalid_input` for one that names no output, or that clashes with another.
  OutputBuffers(const Interface& interface, const std::vector<OutputBuffer>& buffers,
                const std::vector<NamedTensor>& inputs);

  /// Leaves out those that overlap an input, which steps still read and a run that starts over reads again.
  Destinations destinations() const { return destinations_; }

  /// Moves those of the program's outputs that are not yet in their buffers there. Where a buffer is too small, it
  /// moves none and throws Stopped.
  std::vector<Tensor> deliver(std::vector<Tensor> outputs) const;

 private:
  struct Target {
    const OutputBuffer* buffer;
    Interface::OutputPlace place;
  };

  std::vector<Target> targets_;
  std::vector<std::span<std::byte>> destinations_;
};

bool lie_over_inputs(const std::vector<OutputBuffer>& buffers, const std::vector<NamedTensor>& inputs);

}  // namespace offramp
