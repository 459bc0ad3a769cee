#include "page.h"

#include "printable_json.h"

namespace offramp::cli {

std::string page_of(const Explanation& profile, const Entry& entry, const Json& about) {
  Json data = about;
  data.update(describe(profile));
  data["declared_inputs"] = describe(entry.inputs);
  data["outputs"] = describe(entry.outputs);
  for (size_t i = 0; i < profile.nodes.size(); ++i) {
    data["nodes"][i].update({{"inputs", profile.nodes[i].inputs}, {"outputs", describe(profile.nodes[i].outputs)}});
  }
  Json spans = Json::array();
  for (const Span& span : profile.timeline) {
    if (span.thread == 0) spans.push_back({span.first_node, span.node_count, span.start, span.end, span.live_bytes});
  }
  data["spans"] = std::move(spans);

  constexpr std::string_view kPlace = "{{profile}}";
  return std::string(kPageTemplate).replace(kPageTemplate.find(kPlace), kPlace.size(), printable_json(std::move(data)));
}

}  // namespace offramp::cli
