# What `./run` installs. plotly supplies the report's script. The last five serve only the tests.
name: odeon
channels: [conda-forge]
dependencies:
  - libtorch=2.14.1=cpu*
  - pytorch=2.14.1=cpu*
  - python=3.13
  - gxx=16
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - yaml-cpp=0.8
  - fmt=12
  - gtest=1.18
  - cli11=2.7
  - nlohmann_json=3.12
  - howardhinnant_date=3.0
  - plotly=7.1
  - eigen=5.0
  - libklu=2.3
  - mpich=5
  - pybind11=3
  - pandas=3
  - nbclient=0.11
  - ipykernel=7
  - pip
  - pip: [torchdiffeq==0.2.5]
