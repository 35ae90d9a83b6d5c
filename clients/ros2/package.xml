<?xml version="1.0"?>
<package format="3">
  <name>spotter_ros</name>
  <version>0.1.0</version>
  <description>Detects objects in a camera's images, with a Spotter server.</description>
  <maintainer email="nobody@example.invalid">The Spotter project</maintainer>
  <license>Apache-2.0</license>

  <!-- Also spotter-client, from clients/python, which rosdep does not know. -->
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend version_gte="4.0.0">vision_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
