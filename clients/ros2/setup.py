from setuptools import setup

setup(
    name="spotter_ros",
    version="0.1.0",
    description="Detects objects in a camera's images, with a Spotter server",
    license="Apache-2.0",
    packages=["spotter_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/spotter_ros"]),
        ("share/spotter_ros", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["detector = spotter_ros.node:main"]},
)
