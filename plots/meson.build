foreach name : ['bars', 'common', 'distribution', 'lines', 'order', 'ratios', 'stack']
  configure_file(input: name + '.gp', output: name + '.gp', copy: true,
                 install_dir: data_dir / 'plots')
endforeach
