#pragma once

#include "offramp/session.h"

namespace offramp {

/// One step of a region, against the CPU.
///
/// An error is the relative L2 error or, outside quantised regions, the worst element's error over the largest element,
/// if that is more. For indices and booleans it is the share that differ. It is infinite where only one of the two
/// gives a NaN or an infinity.
struct NodeDiff {
  enum class Verdict {
    ok,
    fault,     ///< The device computes it wrongly, or fails to.
    overflow,  ///< Its values do not fit 16-bit floats.
    rounding,  ///< It is right alone, but its rounding puts the region's answer too far off.
  };

  /// These four are as `NodeInfo` has them.
  std::string name;
  std::string op;
  std::vector<std::string> sources;
  std::string device;
  /// With the CPU's inputs. Absent where the device cannot run it alone on them.
  std::optional<double> alone{};
  /// With the inputs that the steps before it give on their devices.
  std::optional<double> accumulated{};
  /// Of the CPU's results, as real numbers. NaN where there is no number among them.
  double least = 0;
  double greatest = 0;
  /// The share of them that are finite but beyond 65504, if the device has 16-bit floats.
  std::optional<double> overflow{};
  /// The share of them that are at an end of their range, other than zero, if they are quantised.
  std::optional<double> saturation{};
  Verdict verdict = Verdict::ok;
  /// Empty if it is ok.
  std::string reason{};
};

/// What a vendor needs to see a fault.
struct Reproducer {
  /// An ONNX file with just the step or, if that fails only beside others, with those too.
  std::vector<std::byte> model;
  std::vector<NamedTensor> inputs;
  /// The CPU's outputs, and the device's. There are none of the second where it fails to run.
  std::vector<NamedTensor> expected;
  std::vector<NamedTensor> found;
};

struct Diff {
  struct Output {
    std::string name;
    double error = 0;
  };

  /// The steps of each region that the run reaches, in order.
  std::vector<NodeDiff> nodes;
  /// Those of the whole model.
  std::vector<Output> outputs;
  /// The place in `nodes` of the first that is not ok.
  std::optional<size_t> first_bad;
  /// For that one.
  std::optional<Reproducer> reproducer;
};

/// Runs the model with all that the Session's delegates take, and compares each delegated step with the CPU. It judges
/// as `verify` does, but moves nothing. Throws `invalid_input` for a Session without delegates, and `device` where none
/// can be used.
Diff diff(const Session& session, const std::vector<NamedTensor>& inputs, const RunOptions& options = {});

}  // namespace offramp
