cmake_minimum_required(VERSION 3.18)
# A machine without a GPU cannot detect one. This keeps PTX in the program, which is what warpsim runs.
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "")
project(clamp LANGUAGES CXX CUDA)

add_executable(clamp_test clamp_test.cu)
target_compile_options(clamp_test PRIVATE -lineinfo -g)

enable_testing()
add_test(NAME inside COMMAND clamp_test 5 5)
add_test(NAME below COMMAND clamp_test -3 0)
