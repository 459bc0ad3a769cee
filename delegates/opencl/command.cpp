#include "opencl/command.h"

#include <fmt/core.h>

#include <bit>

namespace offramp::delegate::opencl {

Command::Command(Context& context, const Launch& launch, const Tiling& tiling, const Memory& memory)
    : api_(&context.api), name_(launch.kernel), node_(launch.node) {
  const Hardware& hardware = context.hardware;
  Variant variant = launch.variant;
  if (launch.multiplications > 0) variant.macros += fmt::format(" -DCOLUMNS={} -DROWS={}", tiling.columns, tiling.rows);
  program_ = variant.key();
  kernel_ = create("clCreateKernel", api_->ReleaseKernel, api_->CreateKernel, context.program(variant), launch.kernel);

  for (uint32_t i = 0; i < launch.arguments.size(); ++i) {
    const auto* value = std::get_if<std::string>(&launch.arguments[i]);
    Object buffer = value ? nullptr : memory[std::get<Slot>(launch.arguments[i])];
    expect_success(value ? api_->SetKernelArg(kernel_.get(), i, value->size(), value->data())
                         : api_->SetKernelArg(kernel_.get(), i, sizeof(Object), static_cast<const void*>(&buffer)),
                   "clSetKernelArg");
  }

  const auto most =
      query<size_t>(api_->GetKernelWorkGroupInfo, kernel_.get(), hardware.device, info::kKernelGroupItems);
  require(most >= std::max<size_t>(launch.group, 1),
          fmt::format("the device runs {} in work-groups of at most {}", name_, most));
  group_ = {launch.group > 0 ? launch.group : tiling.group_width, static_cast<size_t>(tiling.group_height), 1};
  const std::array<int64_t, 3> tile{tiling.columns, tiling.rows, 1};
  for (size_t i = 0; i < 3; ++i) group_[i] = std::bit_floor(std::min(group_[i], hardware.most_items[i]));
  while (group_[0] * group_[1] > most) group_[group_[1] > group_[0] ? 1 : 0] /= 2;
  for (size_t i = 0; i < 3; ++i)
    global_[i] = parts_of(parts_of(launch.extent[i], tile[i]), static_cast<int64_t>(group_[i])) * group_[i];
}

Handle Command::enqueue(Object queue, bool timed) const {
  Object event = nullptr;
  expect_success(api_->EnqueueNDRangeKernel(queue, kernel_.get(), 3, nullptr, global_.data(), group_.data(), 0, nullptr,
                                            timed ? &event : nullptr),
                 "clEnqueueNDRangeKernel");
  return {event, {api_->ReleaseEvent}};
}

double microseconds_of(const Api& api, const Handle& event) {
  const auto at = [&](uint32_t key) { return query<uint64_t>(api.GetEventProfilingInfo, event.get(), key); };
  return static_cast<double>(at(info::kCommandEnd) - at(info::kCommandStart)) / 1000;
}

}  // namespace offramp::delegate::opencl
