cmake_minimum_required(VERSION 3.16)
project(train CXX)

find_package(Tandem REQUIRED)
add_executable(train train.cc)
target_link_libraries(train Tandem::tandem)
