#include "trace.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "printable_json.h"

namespace offramp::cli {
namespace {

/// The format calls a device a process, and a row within it a thread.
struct Track {
  int process;
  int thread;
};

/// Viewers keep whole nanoseconds. Rounding both ends of a slice, and not its length, keeps it within its parent.
double to_nanosecond(double microseconds) { return std::round(microseconds * 1000) / 1000; }

/// Writes events, and names each track when it is first used.
class TraceWriter {
 public:
  /// Tracks are shown in the order in which they are first asked for.
  Track track(const std::string& device, const std::string& name) {
    const auto [process, new_process] = processes_.try_emplace(device, processes_.size() + 1);
    const auto [thread, new_thread] = threads_.try_emplace({device, name}, kFirstThread + threads_.size());
    const Track track{process->second, thread->second};
    if (new_process) {
      add(track, "M", "process_name", 0, {{"name", device}});
      add(track, "M", "process_sort_index", 0, {{"sort_index", track.process}});
    }
    if (new_thread) {
      add(track, "M", "thread_name", 0, {{"name", name}});
      add(track, "M", "thread_sort_index", 0, {{"sort_index", track.thread}});
    }
    return track;
  }

  void slice(Track track, const std::string& name, const char* category, double start, double end, const Json& args) {
    const double length = to_nanosecond(to_nanosecond(end) - to_nanosecond(start));
    add(track, "X", name, start, args, {{"dur", length}, {"cat", category}});
  }

  void instant(Track track, const std::string& name, const char* category, double time, const Json& args) {
    add(track, "i", name, time, args, {{"s", "t"}, {"cat", category}});
  }

  void counter(Track track, const std::string& name, double time, const Json& args) {
    add(track, "C", name, time, args);
  }

  std::string finish(const Json& about) const {
    return fmt::format("{{\"traceEvents\":[{}\n],\"displayTimeUnit\":\"ns\",\"otherData\":{}}}\n", events_,
                       printable_json(about));
  }

 private:
  /// A thread with its process's number would be taken for the main one.
  static constexpr int kFirstThread = 100;

  void add(Track track, const char* phase, const std::string& name, double time, const Json& args,
           const Json& more = Json::object()) {
    Json event{
        {"name", name}, {"ph", phase}, {"pid", track.process}, {"tid", track.thread}, {"ts", to_nanosecond(time)}};
    event.update(more);
    event["args"] = args;
    events_ += (events_.empty() ? "\n" : ",\n") + printable_json(std::move(event));
  }

  std::map<std::string, int> processes_;
  std::map<std::pair<std::string, std::string>, int> threads_;
  std::string events_;
};

/// The track of an event that is a length of time, or "". Its name tells the reader what was not measured.
std::string track_name_for(const DeviceEvent& event) {
  if (!std::isfinite(event.value) || event.value <= 0) return "";
  if (event.unit == "us") return (event.node.empty() ? event.name : "nodes") + " (durations only)";
  return event.unit == "cycles" && !event.node.empty() ? "nodes (cycles, scaled to the region)" : "";
}

Json arguments_of(const DeviceEvent& event) {
  Json args{{"name", event.name}, {"value", event.value}, {"unit", event.unit}};
  if (!event.node.empty()) args.update({{"step", event.node}, {"sources", event.sources}});
  return args;
}

class ProfileTracer {
 public:
  explicit ProfileTracer(const Explanation& profile) : profile_(profile), runs_(profile.nodes.size()) {
    for (size_t i = 0; i < profile.regions.size(); ++i) regions_[profile.regions[i].nodes.front()] = {i + 1};
    int workers = 0;
    for (const Span& span : profile.timeline) workers = std::max(workers, span.thread);
    for (int i = 1; i <= workers; ++i) threads_.push_back(writer.track("cpu", fmt::format("worker {}", i)));
    double end = 0;
    for (const Span& span : profile.timeline) {
      if (span.thread == 0) {
        end = std::max(end, span.end);
        count_memory(span.start, span.live_bytes);
        ++runs_[span.first_node];
      }
      profile.nodes[span.first_node].device == "cpu" ? add_steps(span) : add_region(span);
      if (span.thread == 0 && runs_[span.first_node] == Span::kMostRuns) note_cap(span);
    }
    count_memory(end, 0);
  }

  TraceWriter writer;

 private:
  struct RegionSoFar {
    size_t number = 0;
    size_t events = 0;
  };

  void count_memory(double time, size_t bytes) {
    writer.counter(threads_[0], "live tensors", time, {{"bytes", bytes}});
  }

  void note_cap(const Span& span) {
    writer.instant(threads_[0], fmt::format("runs after the first {} are not shown", Span::kMostRuns), "note", span.end,
                   {{"step", profile_.nodes[span.first_node].name}});
  }

  void add_steps(const Span& span) {
    std::vector<std::string> ops;
    Json steps = Json::array();
    for (const NodeInfo& node : std::span(profile_.nodes).subspan(span.first_node, span.node_count)) {
      ops.push_back(node.op);
      steps.push_back({{"name", node.name}, {"kernel", value_or_null(node.kernel)}, {"sources", node.sources}});
      if (node.reason) steps.back()["reason"] = *node.reason;
    }
    Json args{{"run", runs_[span.first_node]}};
    if (span.thread == 0) args["steps"] = std::move(steps);
    const std::string& name = profile_.nodes[span.first_node + span.node_count - 1].name;
    writer.slice(threads_[span.thread], fmt::format("{} {}", fmt::join(ops, "+"), name), "step", span.start, span.end,
                 args);
  }

  void add_region(const Span& span) {
    RegionSoFar& so_far = regions_.at(profile_.nodes[span.first_node].name);
    const RegionInfo& region = profile_.regions[so_far.number - 1];
    const std::string name = fmt::format("region {}", so_far.number);
    Json args{{"run", runs_[span.first_node]}};
    writer.slice(threads_[span.thread], name + " on " + region.device, "region", span.start, span.end, args);
    if (span.thread > 0) return;
    args.update({{"steps", region.nodes}, {"cached", region.cached}});
    if (region.error) args["error"] = *region.error;
    writer.slice(writer.track(region.device, "regions"), name, "region", span.start, span.end, args);

    std::map<std::string, std::vector<const DeviceEvent*>> tracks;
    for (const DeviceEvent& event : std::span(region.events).subspan(so_far.events, span.event_count)) {
      tracks[track_name_for(event)].push_back(&event);
    }
    so_far.events += span.event_count;
    for (const auto& [track, events] : tracks) {
      if (track.empty()) {
        list_events(writer.track(region.device, "other events"), events, span);
      } else {
        lay_out(writer.track(region.device, track), events, span);
      }
    }
  }

  /// As one mark, for a viewer would stack several at the same moment.
  void list_events(Track track, const std::vector<const DeviceEvent*>& events, const Span& region) {
    Json list = Json::array();
    for (const DeviceEvent* event : events) list.push_back(arguments_of(*event));
    writer.instant(track, "the driver's other events", "driver", region.start, {{"events", list}});
  }

  /// Drivers give no starts, so their events go end to end. Cycles fill the region, and times shrink only to fit it.
  void lay_out(Track track, const std::vector<const DeviceEvent*>& events, const Span& region) {
    double total = 0;
    for (const DeviceEvent* event : events) total += event->value;
    const double to_fill = (region.end - region.start) / total;
    const double scale = events.front()->unit == "us" ? std::min(to_fill, 1.0) : to_fill;
    double start = region.start;
    for (const DeviceEvent* event : events) {
      const double end = std::min(start + event->value * scale, region.end);
      writer.slice(track, event->name, "driver", start, end, arguments_of(*event));
      start = end;
    }
  }

  const Explanation& profile_;
  std::vector<Track> threads_{writer.track("cpu", "caller")};
  /// By node: how often it has started.
  std::vector<int> runs_;
  /// By the names of their first nodes.
  std::map<std::string, RegionSoFar> regions_;
};

}  // namespace

std::string trace_of(const Explanation& profile, const Json& about) {
  return ProfileTracer(profile).writer.finish(about);
}

}  // namespace offramp::cli
