# The programs that tests run; a test finds one as PROGRAM("name").
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_C_VISIBILITY_PRESET default)

add_custom_target(programs)
add_library(program_support OBJECT support/sanitizer.c)
target_compile_options(program_support PRIVATE -fno-sanitize=all)

# program(NAME SOURCES files... [PLUGIN] [LINK libraries...] [OPTIONS compiler flags...])
#
# A PLUGIN is NAME.so, for dlopen. Programs have bugs on purpose, so a sanitized build instruments
# only the libraries that they use, and leaves their signals alone.
function(program name)
	cmake_parse_arguments(PARSE_ARGV 1 arg PLUGIN "" "SOURCES;LINK;OPTIONS")
	set(target program_${name})
	if(arg_PLUGIN)
		add_library(${target} MODULE ${arg_SOURCES})
	else()
		add_executable(${target} ${arg_SOURCES} $<TARGET_OBJECTS:program_support>)
	endif()
	set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
	target_compile_options(${target} PRIVATE -O2 -g -pthread -fno-sanitize=all ${arg_OPTIONS})
	target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}
		${PROJECT_SOURCE_DIR}/include)
	target_link_libraries(${target} PRIVATE ${arg_LINK} -pthread ${CMAKE_DL_LIBS})
	add_dependencies(programs ${target})
endfunction()

# programs(FOLDER arguments...) calls program() for each source file in FOLDER.
function(programs folder)
	file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cpp)
	foreach(source ${sources})
		get_filename_component(name ${source} NAME_WE)
		program(${name} SOURCES ${source} ${ARGN})
	endforeach()
endfunction()

programs(. LINK flightrec)
programs(plugins PLUGIN LINK flightrec)
programs(plain) # these know nothing of flightrec, or dlopen it

# Special cases, such as a second build of a source: one call of program() each.
program(api_loader_static SOURCES plain/api_loader.c LINK flightrec_static OPTIONS -DRECORDS)
program(api_life_static SOURCES api_life.c LINK flightrec_static)
program(api_plugin_static PLUGIN SOURCES plugins/api_plugin.c LINK flightrec_static)
program(mixed_static SOURCES mixed.c LINK flightrec_static)
program(mixed_static_fixed SOURCES mixed.c LINK flightrec_static -no-pie)
program(debugged_unoptimised SOURCES debugged.c LINK flightrec OPTIONS -O0)
program(crowd_unoptimised SOURCES crowd.c LINK flightrec OPTIONS -O0)
program(switched_plain SOURCES switched.c LINK -fno-sanitize=all OPTIONS -DFREC_DISABLE)
target_compile_options(program_hurrier PRIVATE -finstrument-functions)
program(cxx_plugin PLUGIN SOURCES plain/plugins/cxx_plugin.cpp)
program(replacing_plugin PLUGIN SOURCES plain/plugins/replacing_plugin.cpp)
program(heap_user_asan SOURCES plain/heap_user.cpp LINK -fsanitize=address OPTIONS -fsanitize=address)
program(allocating_plugin PLUGIN SOURCES plain/plugins/allocating_plugin.c)
program(caller_static SOURCES plain/caller.c LINK -static -fno-sanitize=all OPTIONS -DSTATIC)
program(lock_user_asan SOURCES plain/lock_user.c LINK -fsanitize=address OPTIONS -fsanitize=address)
program(caller_asan SOURCES plain/caller.c LINK -fsanitize=address OPTIONS -fsanitize=address)
if(NOT FLIGHTREC_SANITIZE)
	program(subject_static SOURCES subject.c LINK flightrec_static -static)
endif()
program(faulter_linked SOURCES plain/faulter.c LINK flightrec OPTIONS -DLINKED)
# The shim leaves signals to a sanitizer's runtime, where there is one.
target_link_options(program_faulter PRIVATE -fno-sanitize=all)
target_link_options(program_thrower PRIVATE -fno-sanitize=all)
target_link_options(program_terminator PRIVATE -fno-sanitize=all)
target_link_options(program_witness PRIVATE -fno-sanitize=all)
program(lifecycle_runpath SOURCES plain/lifecycle.c LINK -Wl,--enable-new-dtags)
set_target_properties(program_lifecycle_runpath PROPERTIES BUILD_RPATH $ORIGIN)
program(nearby PLUGIN SOURCES plain/plugins/nearby.c LINK -fno-sanitize=all)
program(wrong_clock PLUGIN SOURCES plain/plugins/wrong_clock.c LINK -fno-sanitize=all)
program(saboteur PLUGIN SOURCES plain/plugins/saboteur.c LINK -fno-sanitize=all)
# A sanitizer's runtime needs a vast address space and its own system calls, and calls dlopen itself.
foreach(name confined lifecycle lifecycle_runpath)
	target_link_options(program_${name} PRIVATE -fno-sanitize=all)
endforeach()

# A sanitizer's runtime would read the pointers that this passes to the kernel to get EFAULT.
target_link_options(program_io_user PRIVATE -fno-sanitize=all)

# LeakSanitizer stops all threads at the exit, and this has one that cannot be stopped.
target_link_options(program_lingerer PRIVATE -fno-sanitize=all)

# The cases have bugs that compilers can see, and must die as they would outside a sanitized build.
programs(cases LINK -fno-sanitize=all OPTIONS -w)

add_library(watched_library SHARED watched/library.c)
target_compile_options(watched_library PRIVATE -g -fno-sanitize=all)
target_link_options(watched_library PRIVATE -fno-sanitize=all)
set(watched_sources watched/watched.c watched/signals.c)
program(watched SOURCES ${watched_sources} LINK watched_library -fno-sanitize=all)
program(watched_fixed SOURCES ${watched_sources} LINK watched_library -no-pie -fno-sanitize=all
	OPTIONS -gdwarf-4)
# Tests run copies of these from other folders.
set_target_properties(program_watched program_watched_fixed PROPERTIES
	BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
program(watched_cxx SOURCES watched/scopes.cpp LINK -fno-sanitize=all)

programs(stacks LINK -fno-sanitize=all)
# The same code under other names, so at the same addresses with another build id.
program(tumbler_twin SOURCES stacks/tumbler.c LINK -fno-sanitize=all OPTIONS -DINNERMOST=twin)
program(tumbler_no_id SOURCES stacks/tumbler.c LINK -fno-sanitize=all -Wl,--build-id=none)
program(bare_static SOURCES stacks/bare.c LINK -static -fno-sanitize=all)

# Tests compile these for themselves, in several ways. This build tells the linter how.
programs(slices LINK -fno-sanitize=all OPTIONS -w)
program(sleds_host SOURCES sleds/host.c LINK flightrec)
program(sleds_branch SOURCES sleds/branch.c)
program(sleds_preserve SOURCES sleds/preserve.c)
program(sleds_names SOURCES sleds/names.cpp)
program(sleds_plugin PLUGIN SOURCES sleds/plugin.c)

add_subdirectory(halide EXCLUDE_FROM_ALL)

# Tests also compile these for themselves, with each kind of instrumentation.
program(nesting SOURCES nesting/nesting.cpp LINK flightrec OPTIONS -finstrument-functions)
program(registers SOURCES nesting/registers.c LINK -fno-sanitize=all
	OPTIONS -finstrument-functions -fno-builtin -Wno-missing-prototypes)
program(own_errno SOURCES nesting/own_errno.c LINK -fno-sanitize=all OPTIONS -finstrument-functions)
program(own_hooks PLUGIN SOURCES nesting/profiler.c LINK -fno-sanitize=all)
