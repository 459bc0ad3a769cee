#pragma once

#include "cpu/cores.h"
#include "cpu/lower.h"
#include "runtime/plan_cache.h"
#include "runtime/shared_weights.h"

namespace offramp {

/// The Memos in which random ops keep their streams of draws, by the steps' names as `Session::explain` has them.
using RandomStreams = std::map<std::string, std::shared_ptr<cpu::Memo>>;

/// What a program reaches beyond itself.
struct Links {
  /// Those that its Opaque steps stand for.
  offload::Regions regions;
  /// Null where it shares nothing with other programs.
  SharedWeights* weights = nullptr;
  /// Those of other placements of the same program, which its draws go on from. May be null.
  RandomStreams* streams = nullptr;
  /// What comes before its steps' names.
  std::string prefix{};
};

/// A Program as the CPU runs it. Only its plans change while a Session lives.
struct Executable {
  Executable(Program program, const kernels::Table& kernels, cpu::ThreadPool& pool, const Links& links = {});

  /// Drops plans and packed weights, its bodies' too. Says whether there were any.
  bool shed(Shedding shedding) const;

  Program program;
  std::vector<cpu::LoweredStep> steps;
  /// For each step, those of its bodies.
  std::vector<std::vector<std::unique_ptr<const Executable>>> bodies;
  offload::Regions regions;
  /// How often the steps and the outputs refer to each tensor.
  std::vector<int> uses;
  const kernels::Table& kernels;
  cpu::ThreadPool& pool;
  /// What its pipelines are sized for.
  int64_t cache_bytes = cpu::l2_cache_bytes();
  mutable PlanCache plans;
};

}  // namespace offramp
