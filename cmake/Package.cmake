include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/odeon)
write_basic_package_version_file(odeonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT odeon NAMESPACE odeon:: FILE odeonTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/odeonConfig.cmake ${PROJECT_BINARY_DIR}/odeonConfigVersion.cmake
        DESTINATION ${package_folder})
