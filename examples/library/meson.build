foreach name : ['confined', 'exporter', 'identify', 'inside', 'namespaces']
  executable(name, name + '.c', dependencies: dependency('nsinspect'), build_by_default: false)
endforeach
