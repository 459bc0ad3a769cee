#pragma once

#include "offramp/delegate/device.h"
#include "opencl/tuner.h"

namespace offramp::delegate::opencl {

/// A bundle on the device.
class Executable final : public Compiled {
 public:
  /// `context` must outlive it.
  Executable(Context& context, const Schedule& schedule, Tuner& tuner);
  ~Executable() override;

  void run(size_t graph, Buffers inputs, Buffers outputs, const Host& host) override;
  std::string save() override;

 private:
  /// An input or an output. In unified memory it stays mapped between runs, so that a run waits only once, at its end.
  struct Port {
    Object buffer;
    size_t bytes;
    uint64_t access;
    void* mapped = nullptr;
  };
  struct Ready {
    std::vector<Command> commands;
    /// The inputs, and then the outputs.
    std::vector<Port> ports;
  };

  void map(Port& port, Object queue) const;
  void unmap(Port& port, Object queue) const;
  void enqueue(Ready& ready, Buffers inputs, Buffers outputs, Object queue, std::vector<Handle>* events) const;

  Context& context_;
  std::set<std::string> programs_;
  Memory memory_;
  Tilings tilings_;
  std::vector<Ready> graphs_;
};

}  // namespace offramp::delegate::opencl
