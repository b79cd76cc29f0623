#pragma once

#include <string>

#include "odeon/models/export/c/interface.h"

namespace odeon::c_export {

struct CFiles {
  std::string header;
  std::string source;  ///< All that follows the line that includes the header.
};

/// `may_be_stiff` lets `method: auto` change its method. Throws Unsupported for what C cannot
/// carry.
CFiles c_files(const std::vector<std::shared_ptr<Model>>& models, const Interface& interface,
               bool may_be_stiff);

}  // namespace odeon::c_export
