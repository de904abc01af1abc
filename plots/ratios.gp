# A point for each ratio, with its 95% interval, on a logarithmic axis.
# Usage: gnuplot -c ratios.gp CHART.csv IMAGE.svg|IMAGE.png
data = ARG1
image = ARG2
kind = "ratios"
has_key = 0
load ARG0[1:strlen(ARG0) - strlen(kind.".gp")]."common.gp"

least = smaller(bottom, 0.93)
most = larger(top, 1.07)
spread = most / least
set logscale x
set xrange [least / spread ** 0.06:most * spread ** 0.06]
set yrange [row_count + 0.7:0.3]
set rmargin at screen 0.65
set xlabel y_title
set ytics scale 0
unset mxtics

# gnuplot's own logarithmic tics are too sparse for ratios near 1.
tics = spread < 1.3 ? "0.8 0.85 0.9 0.95 1 1.05 1.1 1.15 1.2" : \
       spread < 1.8 ? "0.6 0.7 0.8 0.9 1 1.1 1.2 1.4 1.6" : \
       spread < 4 ? "0.25 0.33 0.5 0.7 1 1.5 2 3 4" : \
       spread < 100 ? "0.01 0.02 0.05 0.1 0.2 0.5 1 2 5 10 20 50 100" : \
       spread < 2000 ? "0.001 0.003 0.01 0.03 0.1 0.3 1 3 10 30 100 300 1000" : \
       "0.0001 0.001 0.01 0.1 1 10 100 1000 10000"
set xtics ("1" 1)
set for [tic in tics] xtics add (tic real(tic))
set grid xtics linestyle 100
set object 1 rectangle from first 0.95, graph 0 to first 1.05, graph 1 behind \
    fillcolor "#e6e6e6" fillstyle solid noborder
set arrow 1 from first 1, graph 0 to first 1, graph 1 nohead back linecolor "#555555"
set style textbox opaque noborder margins 0.3, 0.3
is_title(dummy) = column("line") == 0
left = least / spread ** 0.059
right = most * spread ** 0.059

plot data using (left):(column("row")):ytic(text("name")) with dots linecolor "#555555", \
     data using (number("y")):(column("row")):(number("low")):(number("high")):(column("colour")) \
         with xerrorbars pointtype 0 linewidth 2 linecolor rgb variable, \
     data using (number("y")):(column("row")):(column("colour")) \
         with points pointtype 7 pointsize marker_size linecolor rgb variable, \
     data using (is_title(0) ? left : NaN):(column("row") + 0.1):(text("text")) \
         with labels left boxed offset 0.7, 0, \
     data using (is_title(0) ? NaN : right):(column("row")):(text("text")) \
         with labels left offset 0.7, 0 textcolor "#555555"
unset output
