# Each model in this folder becomes a static library of its name:
#
#     add_subdirectory(FOLDER)
#     target_link_libraries(firmware PRIVATE net)
#
# In ESP-IDF, the folder is a component.
if(NOT COMMAND idf_component_register)
  cmake_minimum_required(VERSION 3.13)
  if(NOT PROJECT_NAME)
    project(models C)
  endif()
  enable_language(C)
endif()

set(here ${CMAKE_CURRENT_LIST_DIR})
file(GLOB models RELATIVE ${here} ${here}/*_constants.h)
string(REPLACE "_constants.h" "" models "${models}")
set(all_sources "")
foreach(model IN LISTS models)
  file(GLOB ${model}_sources ${here}/${model}.c ${here}/${model}_kernels.S
       ${here}/${model}_boxes.c ${here}/${model}_self_test.c)
  list(APPEND all_sources ${${model}_sources})
endforeach()

if(COMMAND idf_component_register)
  idf_component_register(SRCS ${all_sources} INCLUDE_DIRS .)
else()
  foreach(model IN LISTS models)
    add_library(${model} STATIC ${${model}_sources})
    target_include_directories(${model} PUBLIC ${here})
    if(TARGET zephyr_interface)
      target_link_libraries(${model} PRIVATE zephyr_interface)
      add_dependencies(${model} zephyr_generated_headers)
    endif()
  endforeach()
endif()

set(DNN_OPTIMIZATION -O2 CACHE STRING "For the models, whatever the rest of the build has")
foreach(source IN LISTS all_sources)
  set(options ${DNN_OPTIMIZATION} -fno-fast-math)
  if(source MATCHES "\\.S$")
    # The C compiler assembles it, since many toolchain files name the core for C alone.
    list(APPEND options -x assembler-with-cpp)
  endif()
  set_source_files_properties(${source} PROPERTIES LANGUAGE C COMPILE_OPTIONS "${options}")
endforeach()
