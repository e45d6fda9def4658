cmake_minimum_required(VERSION 3.25)
project(my_plugin LANGUAGES CXX)

# Found if grapnel's bin folder is on the PATH. Otherwise pass -Dgrapnel_ROOT=PREFIX.
find_package(grapnel REQUIRED)

grapnel_add_plugin(plugin my_plugin.cc)
set_target_properties(plugin PROPERTIES OUTPUT_NAME "my_plugin")
target_compile_options(plugin PRIVATE -Wall -Wextra -Wno-missing-field-initializers)

# `--plugins build` then finds the pipeline by its name.
configure_file(pipelines/my_plugin.json pipelines/my_plugin.json COPYONLY)

enable_testing()
add_test(NAME cases COMMAND grapnel::grapnel plugin test ${PROJECT_SOURCE_DIR}/cases
                            --plugins $<TARGET_FILE:plugin>)
add_test(NAME check COMMAND grapnel::grapnel plugin check $<TARGET_FILE:plugin>)
# An installed copy of this plugin would clash with the one under test.
set_tests_properties(cases check PROPERTIES
                     ENVIRONMENT "GRAPNEL_PLUGIN_PATH=;XDG_DATA_HOME=${PROJECT_BINARY_DIR}")

# With `--prefix ~/.local`, these are the folders that grapnel searches for the user.
install(TARGETS plugin LIBRARY DESTINATION share/grapnel/plugins)
install(DIRECTORY pipelines DESTINATION share/grapnel)
