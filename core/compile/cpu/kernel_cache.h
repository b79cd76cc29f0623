#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace odeon::compile {

/// `$ODEON_CXX`, or else the compiler that built Odeon, or else `c++`.
std::string host_compiler();

/// `$ODEON_CACHE`, or else `odeon` in the user's cache folder.
std::filesystem::path kernel_cache_folder();

/// Loads the library built from `source`, running the host compiler only if the cache lacks it.
/// The key covers source, flags, compiler and processor, and entries appear atomically. The source
/// stays beside the library, to be read. Throws Unsupported if it cannot be built.
std::shared_ptr<void> load_kernel(const std::string& source);

}  // namespace odeon::compile
