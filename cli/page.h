#pragma once

#include "json.h"

namespace offramp::cli {

/// A profile of `entry` as one page of HTML that needs nothing else. `about` is shown in its heading.
std::string page_of(const Explanation& profile, const Entry& entry, const Json& about);

/// The files of page/, as the build has put them together, with `{{profile}}` where the data goes.
extern const std::string_view kPageTemplate;

}  // namespace offramp::cli
