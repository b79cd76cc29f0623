#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace odeon::compile {

/// `$ODEON_CXX`, or else the compiler that built Odeon, or else `c++`.
std::string host_compiler();

/// `$ODEON_CACHE`, or else `odeon` in the user's cache folder.
std::filesystem::path kernel_cache_folder();

/// File extensions.
struct CacheNames {
  const char* source;
  const char* product;
};

using Builder = std::function<std::string(const std::filesystem::path& source)>;

/// The file that starts with what `build` makes of `source`, which is called only if the cache
/// lacks it. `recipe` names all else that this depends on. Entries appear atomically, and the
/// source stays beside them, to be read. The first build to take a second says so on
/// standard error. Throws Unsupported if it cannot be built.
std::filesystem::path cached_build(const std::string& recipe, const std::string& source,
                                   const CacheNames& names, const Builder& build);

/// Loads the library that the host compiler builds from `source` for this processor. Throws
/// CompilerStopped as `stop_compiling_when` describes.
std::shared_ptr<void> load_kernel(const std::string& source);

}  // namespace odeon::compile
