cmake_minimum_required(VERSION 3.15)
project(primitives C)
find_package(warpfold 0.1 REQUIRED)

add_executable(primitives primitives.c)
target_link_libraries(primitives warpfold::warpfold)

add_executable(primitives_static primitives.c)
target_link_libraries(primitives_static warpfold::static)
