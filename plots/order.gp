# The samples in the order in which they were taken, to show drift.
# Usage: gnuplot -c order.gp CHART.csv IMAGE.svg|IMAGE.png
data = ARG1
image = ARG2
kind = "order"
has_key = 1
load ARG0[1:strlen(ARG0) - strlen(kind.".gp")]."common.gp"

margin = larger(0.5, 0.02 * (x_most - x_least))
set xrange [x_least - margin:x_most + margin]
if (x_most - x_least <= 10) { set xtics 1 }
if (bottom > 0 && top > 30 * bottom) {
    set logscale y
    set ytics ()
    set for [power = -9:12] ytics add (10.0 ** power, 3 * 10.0 ** power)
    set yrange [bottom / 1.2:1.2 * top]
    y_title = y_title." (log scale)"
} else {
    set yrange [smaller(0, bottom):1.08 * top]
}
set xlabel x_title
set ylabel y_title
set grid ytics linestyle 100

plot for [i = 1:line_count] data using (number("x")):(of_line(i, "y")) \
         with points pointtype marker(i) pointsize (x_most - x_least <= 50 ? 1 : 0.6) * marker_size \
         linecolor rgb KeyColour[i + 1] title Key[i + 1]
unset output
