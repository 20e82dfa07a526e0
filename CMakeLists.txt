cmake_minimum_required(VERSION 3.19)
set(flightrec_version 0.1.0)

# Within another project, all that is not local to this directory bears our name.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
	project(flightrec VERSION ${flightrec_version} LANGUAGES C)
	set(top_level ON)
	option(BUILD_TESTING "Build the tests" ON)
	if(NOT CMAKE_BUILD_TYPE)
		set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
	endif()
	set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
	# A VERSION here would become that of a parent that has none.
	project(flightrec LANGUAGES C)
	set(PROJECT_VERSION ${flightrec_version})
	set(top_level OFF)
endif()
option(FLIGHTREC_TOOLS "Build the recorder and the CLI, not only the client libraries" ${top_level})
option(FLIGHTREC_INSTALL "Install the client libraries" ${top_level})
option(FLIGHTREC_WERROR "Make warnings errors" OFF)
set(FLIGHTREC_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(FLIGHTREC_TOOLS OR FLIGHTREC_INSTALL)
	include(GNUInstallDirs)
endif()
if(FLIGHTREC_TOOLS)
	# The build tree has the shape of the installed one, so the programs find each other in both.
	set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
	set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)
# Assertions are about our own bugs, and stay in.
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")

add_compile_definitions(_GNU_SOURCE FLIGHTREC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wwrite-strings -Wformat-security
	"$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
	$<$<BOOL:${FLIGHTREC_WERROR}>:-Werror>)
if(FLIGHTREC_SANITIZE)
	add_compile_options(-fsanitize=${FLIGHTREC_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=${FLIGHTREC_SANITIZE})
endif()

# flightrec_view(VARIABLE FOLDER) makes an include directory that shows FOLDER and no other. Only a
# folder's users get it, so an include that crosses the layers fails to build.
function(flightrec_view variable folder)
	string(REPLACE "/" "_" name ${folder})
	set(view ${PROJECT_BINARY_DIR}/layers/${name})
	get_filename_component(parent ${view}/${folder} DIRECTORY)
	file(MAKE_DIRECTORY ${parent})
	file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
	set(${variable} ${view} PARENT_SCOPE)
endfunction()

# flightrec_component(FOLDER [PARTS subfolders...] [USES targets...]) makes the library FOLDER, with
# "_" for "/", of the sources in FOLDER and in those subfolders.
function(flightrec_component folder)
	cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PARTS;USES")
	string(REPLACE "/" "_" name ${folder})
	flightrec_view(view ${folder})
	set(top ${PROJECT_SOURCE_DIR}/${folder})
	list(TRANSFORM arg_PARTS REPLACE ".+" "${top}/\\0/*.[ch]")
	file(GLOB sources CONFIGURE_DEPENDS ${top}/*.[ch] ${arg_PARTS})
	add_library(${name} STATIC ${sources})
	set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
	target_include_directories(${name} PUBLIC ${view})
	target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

if(FLIGHTREC_TOOLS)
	macro(component)
		flightrec_component(${ARGV})
	endmacro()

	# package(NAME MODULE) makes the target PkgConfig::NAME.
	macro(package name module)
		find_package(PkgConfig REQUIRED)
		pkg_check_modules(${name} REQUIRED IMPORTED_TARGET GLOBAL ${module})
	endmacro()
endif()

# The client's objects are also linked by hand, which takes machine code. They run in the hot paths
# of a program, so are optimised whatever the build type. Unoptimised, they would also call memcpy()
# to copy a struct, and the program's own may be traced: see calls/hooks.c.
function(flightrec_client_component folder)
	flightrec_component(${ARGV})
	string(REPLACE "/" "_" name ${folder})
	set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
	target_compile_options(${name} PRIVATE -fno-lto -O2)
endfunction()

add_subdirectory(proto)
add_subdirectory(libclient)
if(FLIGHTREC_TOOLS)
	add_subdirectory(common)
	add_subdirectory(daemon)
	add_subdirectory(cli)
	add_subdirectory(docs/man)
	add_subdirectory(systemd)
	if(top_level)
		include(systemd/debian/package.cmake)
	endif()
	if(top_level AND BUILD_TESTING)
		add_subdirectory(tests)
	endif()
endif()
