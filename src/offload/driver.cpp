#include "offload/driver.h"

#include "base/error.h"

namespace offramp::offload {

void LocalDriver::perform(const DriverTask& task, DelegateCall& call) {
  const int32_t status = invoke(task, call);
  const bool has_made_bundle = task.kind == DriverTask::compile || task.kind == DriverTask::load;
  if (status == OFFRAMP_DELEGATE_OK && call.ran_out_of_memory && has_made_bundle) table_->release(task.handle->pointer);
  // Options are checked when the device is opened, so whatever goes wrong later is the device's.
  call.check(status == OFFRAMP_DELEGATE_BAD_OPTION ? OFFRAMP_DELEGATE_FAILED : status);
}

void LocalDriver::open(DelegateCall& call) {
  table_ = &find_delegate(spec_);
  call.name = table_->name;
  call.can_save = table_->save && table_->load;
  const std::vector<offramp_option> options = flat_options(spec_);
  const int32_t status = table_->open(&call, options.data(), options.size(), &device_);
  if (status == OFFRAMP_DELEGATE_OK && call.ran_out_of_memory) table_->close(device_);
  if (status == OFFRAMP_DELEGATE_BAD_OPTION) call.reason = fmt::format("{}: {}", call.name, call.reason);
  call.check(status);
}

int32_t LocalDriver::invoke(const DriverTask& task, DelegateCall& call) {
  switch (task.kind) {
    case DriverTask::open: open(call); break;
    case DriverTask::check: return table_->check(&call, device_, task.graph->get());
    case DriverTask::compile: return table_->compile(&call, device_, &task.bundle, &task.handle->pointer);
    case DriverTask::load:
      return table_->load(&call, device_, &task.bundle, task.saved.data(), task.saved.size(), &task.handle->pointer);
    case DriverTask::save: return table_->save(&call, task.handle->pointer);
    case DriverTask::run:
      return table_->run(&call, task.handle->pointer, task.graph_index, task.inputs.data(), task.inputs.size(),
                         task.outputs.data(), task.outputs.size());
    case DriverTask::release: table_->release(task.handle->pointer); break;
    case DriverTask::close: table_->close(device_); break;
  }
  return OFFRAMP_DELEGATE_OK;
}

}  // namespace offramp::offload
