# What the Python wheel has beside an ordinary installation, which it holds in its odeon/ folder.
install(TARGETS odeon_python DESTINATION .)
install(FILES ${PROJECT_BINARY_DIR}/python/odeon/built_for.txt DESTINATION .)
install(FILES apps/python/_odeon_installation.py DESTINATION ${SKBUILD_PLATLIB_DIR})

# The small libraries travel with it, under the names by which they are loaded.
get_target_property(yaml_library yaml-cpp::yaml-cpp LOCATION)
get_target_property(date_library date::date-tz LOCATION)
foreach(library ${yaml_library} ${date_library} ${OdeonKlu_LIBRARIES})
  file(REAL_PATH ${library} file)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers)
  if(headers MATCHES "SONAME +([^\n]+)")
    install(PROGRAMS ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME ${CMAKE_MATCH_1})
  endif()
endforeach()
