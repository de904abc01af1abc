# Medians against a parameter, with their 95% intervals. A missing median breaks the line.
# Usage: gnuplot -c lines.gp CHART.csv IMAGE.svg|IMAGE.png
data = ARG1
image = ARG2
kind = "lines"
has_key = 1
load ARG0[1:strlen(ARG0) - strlen(kind.".gp")]."common.gp"

margin = larger(0.1, 0.04 * (x_most - x_least))
set xrange [x_least - margin:x_most + margin]
set yrange [smaller(0, bottom):1.08 * top]
if (x_most - x_least <= 10 && x_most - x_least >= 1) { set xtics 1 }
set xlabel x_title
set ylabel y_title
set grid ytics linestyle 100
# The control has this grey, and a dashed line.
dash(i) = KeyColour[i + 1] == 0x777777 ? 2 : 1
# Shifts each line sideways a little, so that the lines' intervals do not hide each other.
shifted(i) = number("x") + (i - (line_count + 1) / 2.0) * margin * smaller(0.25, 1.0 / line_count)

plot for [i = 1:line_count] data using (shifted(i)):(of_line(i, "y")):(number("low")):(number("high")) \
         with yerrorbars pointtype 0 linecolor rgb KeyColour[i + 1] notitle, \
     for [i = 1:line_count] data using (shifted(i)):(of_line(i, "y")) \
         with linespoints linewidth 2 dashtype dash(i) pointtype marker(i) \
         pointsize marker_size linecolor rgb KeyColour[i + 1] title Key[i + 1]
unset output
